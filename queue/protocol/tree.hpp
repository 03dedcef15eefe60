#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "queue/model/state.hpp"

// A folder on its way from one host to another: first its list, then the bytes that are wanted.

namespace jobq::protocol {

/// `gone` asks for a removal.
enum class EntryKind : std::uint8_t { file, folder, link, gone };

constexpr auto enumerator_names(EntryKind) {
  return std::to_array<std::string_view>({"file", "folder", "link", "gone"});
}

/// Copies keep their time, so a file with the same size and time is taken to be the same file.
struct TreeEntry {
  /// Relative to the folder.
  std::string path;
  EntryKind kind = EntryKind::file;
  int mode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::string link_target;
  /// Of a snapshot's file, so that a receiver that has the same in another need not be sent it.
  std::string hash;

  bool operator==(const TreeEntry&) const = default;
};

using Tree = std::vector<TreeEntry>;

inline constexpr std::size_t most_tree_entries = 200'000;

/// A file of the tree, from the first byte that the receiver lacks.
struct Want {
  std::size_t entry = 0;
  std::int64_t offset = 0;
};

/// Describes the next bytes of the wanted files, which come in order.
struct Piece {
  std::size_t entry = 0;
  std::int64_t offset = 0;
  /// With a file's last piece. It covers the whole file, also what came before a cut.
  std::optional<std::uint64_t> checksum;
};

/// Nullopt if nothing is there, or something that cannot travel, such as a socket.
std::optional<TreeEntry> describe_entry(const fs::path& folder, const std::string& path);

/// Sorted by path, and empty if there is no such folder. Links are not followed. Throws UserError
/// for a folder that cannot be read, or has too many entries.
Tree list_tree(const fs::path& folder);

/// What makes `after` out of `before`. Both must be sorted.
Tree changes_between(const Tree& before, const Tree& after);

/// Whether `path` is relative and has no `.`, `..` or empty step.
bool stays_below(const std::string& path);

}  // namespace jobq::protocol
