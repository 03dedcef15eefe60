#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "queue/model/metrics.hpp"

// An event file is a series of checksummed records, each holding one protocol buffer. The few
// fields needed are decoded here, which spares the worker the protobuf library.

namespace jobq::workers {

/// A longer one holds pictures or the like, and is passed over unread.
inline constexpr std::size_t longest_record = 1 << 20;

struct ScalarRecord {
  std::int64_t step = 0;
  /// Their names are UTF-8.
  Metrics scalars;
  /// Where the next record starts.
  std::int64_t end = 0;
};

struct ScalarRecords {
  std::vector<ScalarRecord> records;
  /// Where to go on. It is past the bytes if they end in a record that is passed over.
  std::int64_t end = 0;
};

/// `bytes` start at a record. Stops at a partial one, or at a damaged length. Never throws.
ScalarRecords read_scalar_records(std::string_view bytes, std::size_t most = SIZE_MAX);

std::uint32_t record_checksum(std::string_view bytes);

}  // namespace jobq::workers
