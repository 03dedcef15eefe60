#include "jobs/ml/formats/gzip.hpp"

#include <zlib.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "jobs/ml/error.hpp"

namespace jobq::ml {

std::string read_unpacked(const std::filesystem::path& file, std::size_t max_bytes) {
  const auto unreadable = [&](const auto&... why) {
    return Error("cannot read ", file.string(), ": ", why...);
  };
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> in(gzopen(file.c_str(), "rbe"), gzclose);
  if (!in) {
    throw unreadable(std::generic_category().message(errno));
  }
  const auto require_within_limit = [&](std::size_t size) {
    if (size > max_bytes) {
      throw unreadable("it holds more than the limit of ", max_bytes, " bytes");
    }
  };
  constexpr std::size_t chunk = 64 * 1024;
  std::string bytes;
  if (std::filesystem::is_regular_file(file)) {
    const std::size_t size = std::filesystem::file_size(file);
    require_within_limit(size);
    bytes.reserve(size + chunk);
  }
  int status = Z_OK;
  for (std::size_t count = chunk; count == chunk && status == Z_OK;) {
    const std::size_t filled = bytes.size();
    bytes.resize(filled + chunk);
    count = gzfread(&bytes[filled], 1, chunk, in.get());
    gzerror(in.get(), &status);  // At once: the next read would forget that the data was cut off.
    require_within_limit(filled + count);
    bytes.resize(filled + count);
  }
  if (status == Z_ERRNO) {
    throw unreadable(std::generic_category().message(errno));
  }
  if (status != Z_OK) {
    throw unreadable("its gzip data is ", status == Z_BUF_ERROR ? "cut off" : "damaged",
                     "; copy or download it again");
  }
  return bytes;
}

}  // namespace jobq::ml
