#include <cstdint>
#include <string>

#include "base/text.hpp"
#include "tests/fuzz/target.hpp"
#include "workers/run/tensorboard_records.hpp"

namespace jobq::fuzz {
namespace {

std::string little_endian(std::uint64_t number, std::size_t size) {
  std::string bytes;
  for (; bytes.size() < size; number >>= 8) {
    bytes += static_cast<char>(number & 0xFF);
  }
  return bytes;
}

std::string with_checksum(std::string_view bytes) {
  return std::string(bytes) + little_endian(workers::record_checksum(bytes), 4);
}

}  // namespace

void try_input(std::string_view input) {
  // Also as one record's content, since a fuzzer seldom gets past a checksum.
  const std::string record = with_checksum(little_endian(input.size(), 8)) + with_checksum(input);
  check(workers::read_scalar_records(record).end == std::ssize(record));
  for (const std::string_view file : {input, std::string_view(record)}) {
    const workers::ScalarRecords read = workers::read_scalar_records(file);
    std::int64_t start = 0;
    for (const workers::ScalarRecord& one : read.records) {
      check(start < one.end && one.end <= read.end && one.end <= std::ssize(file));
      check(!one.scalars.empty() && is_utf8(one.scalars.begin()->first));
      // A record that is still being written is left for later.
      const std::string_view partial = file.substr(start, one.end - start - 1);
      check(workers::read_scalar_records(partial).records.empty());
      start = one.end;
    }
  }
}

}  // namespace jobq::fuzz
