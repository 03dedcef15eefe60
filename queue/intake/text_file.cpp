#include "queue/intake/text_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <system_error>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobq::intake {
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

void require_utf8(std::string_view text, const fs::path& path) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!is_utf8(line) || line.find('\0') != std::string_view::npos) {
      throw UsageError(std::format(
          "{}, line {}: this is not UTF-8 text; save the file as UTF-8, or convert it, as with "
          "'iconv -f utf-16 -t utf-8'",
          quote(path.string()), number));
    }
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

}  // namespace

std::string read_text_file(const fs::path& path, std::size_t most_bytes) {
  try {
    std::string bytes = path == "-"
                            ? read_bytes(STDIN_FILENO, path, most_bytes)
                            : read_bytes(File::open(path, O_RDONLY).descriptor(), path, most_bytes);
    require_utf8(bytes, path);
    return bytes;
  } catch (const std::system_error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace jobq::intake
