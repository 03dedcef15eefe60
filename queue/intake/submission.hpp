#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "queue/intake/data_options.hpp"
#include "queue/intake/entries.hpp"
#include "queue/intake/job_catalogue.hpp"
#include "queue/intake/task_request.hpp"
#include "queue/intake/upload.hpp"
#include "queue/model/dependency_count.hpp"
#include "queue/storage/storage.hpp"

namespace jobq::intake {

/// Hands over each request of a batch. It is called twice, and must give the same both times.
using RequestSink = std::function<void(TaskRequest&, const Position&)>;
using RequestSource = std::function<void(const RequestSink&)>;

RequestSource one_request(TaskRequest request);

/// The entries of `text`, each laid over `defaults`. `text` must outlive the source.
RequestSource requests_in(std::string_view text, TaskRequest defaults);

/// With the most bytes that each may hold. A project's code may turn out not to be needed.
std::map<UploadFolder, std::int64_t> folders_to_snapshot(const TaskRequest& request);

/// A batch on its way to the queue. It goes through its source once to check it, with no queue
/// open, and again to hand over the tasks, so that a million of them are never in memory together.
class Submission {
 public:
  /// Checks all that can be checked without the queue, and throws UsageError naming the line.
  /// `origin` must outlive it. `uploads` are those taken already, by the folder as it is written.
  Submission(RequestSource source, const Origin& origin, limits::Batch most = limits::call,
             const std::map<UploadFolder, TakenUpload>& uploads = {});

  [[nodiscard]] std::size_t size() const { return tasks_; }
  [[nodiscard]] DependencyCount& dependencies() { return dependencies_; }
  /// Whether some command has neither `--cwd` nor `--upload`.
  [[nodiscard]] bool relies_on_origin() const { return relies_on_origin_; }
  /// A few of each, for warnings.
  [[nodiscard]] const std::vector<Needs>& needs() const { return needs_; }
  [[nodiscard]] const std::set<std::string>& doubts() const { return doubts_; }
  [[nodiscard]] const DataCheck& data_check() const { return data_check_; }

  /// Has a `project` become the upload of the tasks whose pool `needs_copy`. Without this call, the
  /// key is ignored.
  void upload_projects(const std::function<bool(const std::string& pool)>& needs_copy);

  /// Takes a snapshot of each folder that an `--upload` names. Call it before `for_each`.
  /// `origin` is the constructor's, with its `git` if that is known by now.
  void make_uploads(const storage::Storage& storage, const Origin& origin);
  /// After that, one UploadSource::outward_link, if an upload of that scope has one.
  [[nodiscard]] std::string outward_link(UploadScope scope) const;

  /// Whether two entries are on one line, as in an array written without line breaks.
  [[nodiscard]] bool shares_lines() const { return shares_lines_; }

  /// `line` tells entries apart, so if they share lines it is the entry's number instead.
  void for_each(const std::function<void(const TaskSpec&, std::size_t line)>& visit);

 private:
  struct Upload {
    std::int64_t limit = 0;
    TakenUpload taken;
    fs::path stored_at;
  };

  void check(TaskRequest& request);
  void check_task(const TaskSpec& spec);
  [[nodiscard]] const Upload* upload_of(const TaskRequest& request) const;
  void read_ids_in_strings(TaskSpec& spec) const;

  RequestSource source_;
  const Origin& origin_;
  limits::Batch most_;
  JobCatalogue catalogue_;

  std::size_t tasks_ = 0;
  std::size_t bytes_ = 0;
  DependencyCount dependencies_;
  bool shares_lines_ = false;
  bool relies_on_origin_ = false;
  std::vector<Needs> needs_;
  std::set<std::string> doubts_;
  DataCheck data_check_;
  /// By the folder's absolute path.
  std::map<UploadFolder, Upload> uploads_;
  /// The limit, by the folder's absolute path and the pool.
  std::map<std::pair<std::string, std::string>, std::int64_t> projects_;
  std::set<std::string> pools_with_copies_;
  /// The names that could be taken for ids, sorted.
  std::vector<std::string> numeric_names_;
};

}  // namespace jobq::intake
