#pragma once

#include <map>
#include <set>
#include <string>

namespace jobq::workers {

/// What kept a probe from seeing everything. Each cause is told once, with the processes it hit.
class Findings {
 public:
  /// `cause` follows their names, and says what to do.
  void add(const std::string& process, const std::string& cause);
  /// One that is about no process.
  void add(const std::string& remark);

  /// A line for each.
  [[nodiscard]] std::string text() const;

 private:
  std::map<std::string, std::set<std::string>> processes_by_cause_;
};

}  // namespace jobq::workers
