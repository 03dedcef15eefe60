#include "workers/mirror/undelivered.hpp"

#include <format>
#include <optional>
#include <system_error>

#include "base/command_line/arguments.hpp"
#include "base/join_folders.hpp"
#include "base/processes.hpp"
#include "queue/protocol/kept_files.hpp"
#include "queue/storage/storage_names.hpp"
#include "workers/mirror/mirror.hpp"

namespace jobq::workers {
namespace {

fs::path settled_mark_of(const storage::Storage& mirror, const RunId& run) {
  return baseline_of(mirror, run).concat(".settled");
}

std::vector<std::string> folders_of(const storage::Storage& mirror, const RunId& run) {
  std::vector<std::string> paths{storage::Storage::output(run.task),
                                 storage::Storage::work(run.task)};
  const fs::path checkpoints = storage::Storage::checkpoints(run.task);
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(mirror.folder() / checkpoints, missing)) {
    const std::string path = checkpoints / entry.path().filename();
    if (const auto name = storage::read_checkpoint_name(path);
        name && name->run.attempt == run.attempt) {
      paths.push_back(path);
    }
  }
  return paths;
}

}  // namespace

fs::path baseline_of(const storage::Storage& mirror, const RunId& run) {
  return mirror.resolve(Mirror::baselines(run.task)) / std::to_string(run.attempt);
}

void mark_as_settled(const storage::Storage& mirror, const RunId& run) {
  // A link needs no room. Without a baseline there is nothing to settle.
  std::error_code ignored;
  fs::create_symlink(std::to_string(run.attempt), settled_mark_of(mirror, run), ignored);
}

fs::path kept_path(const storage::Storage& mirror, const RunId& run, const std::string& path) {
  return mirror.resolve(std::format("refused/{}.{}/{}", run.task, run.attempt, path));
}

std::string say_where_kept(const fs::path& kept) {
  return std::format("{}{} as {}, for you to copy with scp and then remove",
                     protocol::kept_files_words, host_name(), kept.string());
}

std::string keep_on_host(const storage::Storage& mirror, const RunId& run,
                         const std::string& path) {
  const fs::path folder = mirror.resolve(path);
  if (!fs::is_directory(folder) || fs::is_empty(folder)) {
    return "";
  }
  // By links and not by a move: a worker that takes over from this one must be refused too.
  const fs::path kept = kept_path(mirror, run, path);
  create_folders_durably(kept.parent_path());
  join_folders({&folder, 1}, kept);
  return say_where_kept(kept);
}

std::vector<std::string> keep_unsettled(const storage::Storage& mirror, TaskId task,
                                        int open_attempt) {
  std::vector<std::string> messages;
  std::error_code missing;
  for (const auto& entry :
       fs::directory_iterator(mirror.resolve(Mirror::baselines(task)), missing)) {
    const std::optional<std::int64_t> attempt = read_integer(entry.path().filename().string());
    const RunId run{.task = task, .attempt = static_cast<int>(attempt.value_or(open_attempt))};
    if (run.attempt == open_attempt || fs::exists(settled_mark_of(mirror, run))) {
      continue;
    }
    for (const std::string& path : folders_of(mirror, run)) {
      if (const std::string where = keep_on_host(mirror, run, path); !where.empty()) {
        messages.push_back(
            std::format("attempt {} may not have delivered a folder{}", run.attempt, where));
      }
    }
    mark_as_settled(mirror, run);
  }
  return messages;
}

}  // namespace jobq::workers
