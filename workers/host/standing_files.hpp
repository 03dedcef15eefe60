#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "workers/host/gpu_turns.hpp"

namespace jobq::workers {

/// Publishes this worker's standing in the lock folder, and reads the others'. Its file is locked
/// while it lives, and stays behind so that the user's next worker inherits the use.
///
/// Any user can put anything there. So reading is bounded and follows no link, a file speaks only
/// for its owner, and none is written to that this worker has not made. No call throws: the locks
/// keep devices apart, and a standing that is missing or misread costs only a turn.
class StandingFiles {
 public:
  StandingFiles(fs::path folder, const Clock& clock);

  /// Call it a few times a second. It writes only if there is news, or the last is getting old.
  void publish(std::set<std::string> held, std::set<std::string> wanted);

  [[nodiscard]] const Standing& own() const { return own_; }
  [[nodiscard]] std::vector<Standing> others() const;

 private:
  void create_file();

  fs::path folder_;
  const Clock& clock_;
  Standing own_;
  File file_;
};

}  // namespace jobq::workers
