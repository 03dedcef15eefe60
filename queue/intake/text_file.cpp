#include "queue/intake/text_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include <boost/locale/encoding_utf.hpp>

#include "queue/model/errors.hpp"
#include "queue/model/text.hpp"
#include "queue/model/units.hpp"

namespace jobq {
namespace {

std::string read_bytes(int descriptor, const fs::path& path, std::size_t most_bytes) {
  const auto check_size = [&](std::size_t size) {
    if (size > most_bytes) {
      throw UsageError(quote(path.string()) + " is larger than the limit of " +
                       format_size(static_cast<std::int64_t>(most_bytes)));
    }
  };
  std::string bytes;
  if (struct stat status{}; ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    check_size(status.st_size);
    bytes.reserve(status.st_size);
  }
  std::array<char, 65536> buffer{};
  while (const ssize_t count =
             TEMP_FAILURE_RETRY(::read(descriptor, buffer.data(), buffer.size()))) {
    if (count < 0) {
      throw_errno("read", path);
    }
    check_size(bytes.size() + count);
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

std::string from_utf16(std::string_view bytes, const fs::path& path) {
  const std::size_t high = bytes.starts_with("\xFE\xFF") ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    units += static_cast<char16_t>(static_cast<unsigned char>(bytes[at + high]) << 8U |
                                   static_cast<unsigned char>(bytes[at + 1 - high]));
  }
  try {
    if (bytes.size() % 2 != 0) {
      throw boost::locale::conv::conversion_error();
    }
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    throw UsageError(quote(path.string()) + " starts as UTF-16 but is not; save it as UTF-8");
  }
}

}  // namespace

std::string read_text_file(const fs::path& path, std::size_t most_bytes) {
  try {
    std::string bytes = path == "-"
                            ? read_bytes(STDIN_FILENO, path, most_bytes)
                            : read_bytes(File::open(path, O_RDONLY).descriptor(), path, most_bytes);
    // Windows PowerShell's `>` writes UTF-16.
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
      return from_utf16(bytes, path);
    }
    return bytes;
  } catch (const std::system_error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace jobq
