#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/file.hpp"
#include "workers/run/event_line.hpp"

namespace jobq::workers {

/// Gives TensorBoard's scalars their names as metrics, and marks the points that a task may also
/// report itself.
class ScalarMerger {
 public:
  /// Call it for every line, in order. It may take out metrics.
  void merge(EventLine& line, int rank);

 private:
  struct Curve {
    /// The folder of the scalars that have this name; empty if none has.
    fs::path folder;
    bool is_reported = false;
    /// The last point, if it may yet come the other way without a step to tell it by.
    std::optional<float> last_scalar;
    std::optional<float> last_report;
  };

  void merge_scalars(protocol::MetricsEvent& event, const fs::path& folder, int rank);
  void merge_report(protocol::MetricsEvent& event, int rank);
  std::string name_for(const std::string& tag, const fs::path& folder, int rank);

  /// By rank and name.
  std::map<std::pair<int, std::string>, Curve> curves_;
};

}  // namespace jobq::workers
