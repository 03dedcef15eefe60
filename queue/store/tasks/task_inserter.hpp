#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "queue/model/task_spec.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// Writes the rows of new tasks, filling in what their specs leave to the submitter or the parent.
class TaskInserter {
 public:
  TaskInserter(Writer& writer, const Origin& origin);
  TaskInserter(Writer& writer, const RunId& parent);

  /// A task that `has_dependencies` waits until it is recounted.
  TaskId insert(const TaskSpec& spec, bool has_dependencies);

 private:
  [[nodiscard]] const std::string& image_of(const Program& program) const;
  void look_up_shared_rows(const TaskSpec& spec);

  Writer& writer_;

  std::optional<RunId> parent_;
  std::int64_t environment_ = 0;
  Environment extra_environment_;
  std::string image_;
  std::string cwd_;
  bool cwd_was_given_ = false;
  std::string upload_;
  /// A light parent has one only to pass it on.
  std::string attachment_;
  DataSets data_;
  std::optional<GitState> git_;
  std::string pool_{default_pool};
  int priority_ = 0;

  /// The tasks of a sweep share these with the one before.
  struct Shared {
    Needs needs;
    std::string job;
    std::string image;
    Environment env;
    std::string group;
    std::optional<int> limit;
    std::string upload;
    std::string attachment;

    std::int64_t class_id = 0;
    std::optional<std::int64_t> extra_environment_id;
    std::int64_t gate_id = 0;
  };
  std::optional<Shared> shared_;
};

}  // namespace jobq::store
