#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "queue/intake/job_description.hpp"
#include "queue/model/task_spec.hpp"

namespace jobq::intake {

/// Makes the folders of $JQ_JOBS_PATH absolute, so that a worker finds the same jobs from anywhere.
void anchor_jobs_path(Origin& origin);

/// The registered jobs. A description is read only when it is asked for, so a broken one harms no
/// other job, and a plain command costs nothing.
class JobCatalogue {
 public:
  /// `origin` must outlive it.
  explicit JobCatalogue(const Origin& origin) : origin_(origin) {}

  /// In the order in which they are searched. They need not exist.
  [[nodiscard]] std::vector<fs::path> folders() const;

  /// Sorted, and with those whose description is broken.
  [[nodiscard]] std::vector<std::string> names() const;

  /// Throws UsageError, with the nearest name if there is no such job, else with the fault in it.
  const JobDescription& find(std::string_view name);

 private:
  const Origin& origin_;
  std::map<std::string, JobDescription, std::less<>> read_;
};

}  // namespace jobq::intake
