#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "queue/protocol/tree.hpp"

// The entries of a data set, as bytes in a file, since there may be more than memory holds.

namespace jobq::protocol {

struct DataTotals {
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
  /// Equal for equal entries, in whatever order they came.
  std::uint64_t digest = 0;

  /// Returns the entry as a listing has it.
  std::string add(const TreeEntry& entry);
};

/// It has no name, so it is gone once it is closed.
File make_listing_file(const fs::path& folder);

class ListingReader {
 public:
  /// `file` must outlive it.
  explicit ListingReader(const File& file) : file_(&file) {}

  /// Nullopt at the end. Throws UserError for what DataTotals::add cannot have returned.
  std::optional<TreeEntry> next();

  /// Of the entry that `next` gave last, from 0.
  [[nodiscard]] std::int64_t index() const { return index_; }

 private:
  std::optional<std::string> next_field();

  const File* file_;
  std::int64_t offset_ = 0;
  std::string buffer_;
  std::size_t used_ = 0;
  std::int64_t index_ = -1;
};

}  // namespace jobq::protocol
