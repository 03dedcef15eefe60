#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "queue/model/selection.hpp"
#include "queue/store/store.hpp"

// What the rows say is in the storage, held against what is there.

namespace jobq::store {

enum class FileKind : std::uint8_t { checkpoints, outputs, logs, uploads, copies };

constexpr auto enumerator_names(FileKind) {
  return std::to_array<std::string_view>({"checkpoints", "outputs", "logs", "uploads", "copies"});
}

struct TaskFiles {
  TaskId task = 0;
  std::string group;
  /// By FileKind.
  std::array<std::int64_t, enumerator_names(FileKind{}).size()> bytes{};
};

struct QueueFiles {
  /// In order. What several have, as an upload or a hard link, counts for the first.
  std::vector<TaskFiles> tasks;
  /// The bytes that belong to no task, by their kind. Empty unless all tasks are selected.
  std::vector<std::pair<const char*, std::int64_t>> rest;
};

/// Looks at every file. Throws std::system_error if the storage is missing.
QueueFiles measure_files(Store& store, const Selection& selection);

struct RecordedPath {
  TaskId task = 0;
  /// Relative to storage.
  std::string path;

  auto operator<=>(const RecordedPath&) const = default;
};

/// The checkpoints, uploads and succeeded tasks' outputs that are gone, and were not pruned.
std::vector<RecordedPath> find_missing_files(Store& store);

}  // namespace jobq::store
