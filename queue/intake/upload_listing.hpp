#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "queue/model/task_spec.hpp"

namespace jobq::intake {

enum class UploadScope : std::uint8_t {
  /// For `--upload`: all but what git ignores, or would ignore.
  unignored,
  /// For a `project`: of that, what git tracks and what project_code.hpp adds.
  code,
  /// For an `attachment`: git has no say.
  whole
};

constexpr auto enumerator_names(UploadScope) {
  return std::to_array<std::string_view>({"unignored", "code", "whole"});
}

struct UploadFolder {
  std::string path;
  UploadScope scope = UploadScope::unignored;

  auto operator<=>(const UploadFolder&) const = default;
};

struct UploadEntry {
  /// Relative to the uploaded folder.
  std::string path;
  /// A regular file, a folder or a link.
  fs::file_status status;
  /// As the snapshot has it: relative if it leads to another entry, and otherwise absolute.
  std::string link_target;
  /// Of a file, once it has been read.
  std::string hash;

  [[nodiscard]] int mode() const { return static_cast<int>(status.permissions()); }
};

/// What is known of an uploaded folder, and cannot be seen in its snapshot.
struct UploadSource {
  /// Its real path, and then those by which the user may know it.
  std::vector<std::string> paths;
  /// Relative. Something in each, at any depth, was left out that is no cache of Python's.
  std::vector<std::string> partial_folders;
  /// A relative link to something that is not uploaded, and so is on this host alone.
  std::string outward_link;
  std::optional<GitState> git;
};

struct UploadPlan {
  std::vector<UploadEntry> entries;
  UploadSource source;
  /// Its path in the storage, once the files have been read.
  std::string snapshot;
};

/// What an upload of `folder` holds, in a fixed order with folders before their contents. Every
/// scope leaves out `.git`, sockets and devices, and any queue's files, storage and backups. Throws
/// UsageError as soon as the files pass `limit` bytes.
UploadPlan list_upload(const UploadFolder& folder, const Origin& origin, const fs::path& storage,
                       std::int64_t limit);

}  // namespace jobq::intake
