#include "jobs/ml/formats/idx_rows.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/bytes.hpp"
#include "jobs/ml/formats/gzip.hpp"

namespace jobq::ml {
namespace {

class Reader {
 public:
  explicit Reader(const std::filesystem::path& file) : in_(gzopen(file.c_str(), "rbe"), gzclose) {
    if (!in_) {
      throw Error("cannot read it: ", std::generic_category().message(errno));
    }
  }

  std::string read(std::int64_t offset, std::int64_t size) {
    constexpr std::int64_t chunk = 1 << 20;
    std::string bytes;
    bool is_whole = gzseek(in_.get(), offset, SEEK_SET) == offset;
    // Memory follows the bytes that are there, and not what the header claims.
    while (is_whole && std::ssize(bytes) < size) {
      const std::size_t filled = bytes.size();
      const auto wanted = static_cast<std::size_t>(std::min(size - std::ssize(bytes), chunk));
      bytes.resize(filled + wanted);
      is_whole = gzfread(&bytes[filled], 1, wanted, in_.get()) == wanted;
    }
    if (!is_whole) {
      throw Error("it is cut off or damaged; copy or download it again");
    }
    return bytes;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> in_;
};

}  // namespace

IdxArray read_idx_rows(const std::filesystem::path& file, std::span<const std::int64_t> rows,
                       std::int64_t count) {
  Reader reader(file);
  const std::string magic = reader.read(0, 4);
  IdxArray array{.type = static_cast<IdxArray::Type>(magic[2])};
  const auto rank = static_cast<std::int64_t>(big_endian(magic.substr(3)));
  auto row_bytes = static_cast<std::int64_t>(width_of(array.type));
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    array.shape.push_back(static_cast<std::int64_t>(big_endian(reader.read(4 + (4 * axis), 4))));
    row_bytes = checked_multiply_add(row_bytes, axis == 0 ? 1 : array.shape.back());
  }
  if (magic[0] != 0 || magic[1] != 0 || rank == 0 || row_bytes == 0 || array.shape[0] != count ||
      std::cmp_greater(checked_multiply_add(row_bytes, count), max_file_bytes)) {
    throw Error("it is not an IDX file with an input for each of the ", count, " labels");
  }
  std::string data;
  for (const std::int64_t row : rows) {
    data += reader.read(4 + (4 * rank) + (row * row_bytes), row_bytes);
  }
  array.data = std::move(data);
  array.shape[0] = std::ssize(rows);
  return array;
}

}  // namespace jobq::ml
