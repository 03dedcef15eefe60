#include "jobs/ml/ranks/checksum.hpp"

#include <zlib.h>

#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/gzip.hpp"

namespace jobq::ml {
namespace {

std::uint32_t add(std::uint32_t sum, const auto& items) {
  if (items.empty()) {
    return sum;  // Given a null pointer, zlib would start afresh.
  }
  return static_cast<std::uint32_t>(
      crc32_z(sum, reinterpret_cast<const Bytef*>(items.data()), items.size() * sizeof items[0]));
}

}  // namespace

std::uint32_t checksum(const Examples& examples) {
  std::uint32_t sum = 0;
  // Reading every image would take as long as an epoch, and hosts keep them in different places.
  for (const std::filesystem::path file : examples.files) {
    sum = add(sum, concat(file.filename(), std::filesystem::file_size(file)));
  }
  return add(add(add(add(sum, examples.shape), examples.pixels.view()), examples.values),
             examples.targets);
}

std::uint32_t file_checksum(const std::filesystem::path& file) {
  return add(0, read_unpacked(file));
}

}  // namespace jobq::ml
