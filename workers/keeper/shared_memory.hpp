#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>

namespace jobq::workers {

/// The named shared memory that one task makes. A task that is killed cannot remove it, and its
/// next attempt would fail on the name.
class SharedMemory {
 public:
  /// Before the task starts.
  SharedMemory();

  /// Notes the new objects that this process's descendants have mapped. It reads their maps only
  /// for a few calls after a name has appeared, unless this is the last chance.
  void look(bool is_last_chance);

  /// Once the task's processes are gone. What another process has mapped stays.
  void remove() const;

 private:
  std::map<ino_t, std::string> before_;
  std::set<ino_t> own_;
  /// How often each of the others has been looked for.
  std::map<ino_t, int> looks_;
};

}  // namespace jobq::workers
