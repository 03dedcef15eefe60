#include "queue/storage/shared_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cctype>
#include <format>
#include <system_error>

#include <boost/hash2/sha2.hpp>

namespace jobq::storage {
namespace {

/// It may come from another host, and becomes a part of a path.
bool is_hash(const std::string& text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char digit) { return std::isxdigit(digit) != 0; });
}

}  // namespace

std::string hash_of_file(const fs::path& path) {
  const File file = File::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  boost::hash2::sha2_512_256 hash;
  std::int64_t offset = 0;
  for (std::string bytes; !(bytes = file.read_at(offset, 1 << 20)).empty();
       offset += std::ssize(bytes)) {
    hash.update(bytes.data(), bytes.size());
  }
  return to_string(hash.result());
}

fs::path SharedFiles::path_of(const std::string& hash, int mode) const {
  return folder_ / std::format("{}-{:o}", hash, mode);
}

bool SharedFiles::link(const std::string& hash, int mode, const fs::path& to) const {
  if (!is_hash(hash)) {
    return false;
  }
  std::error_code absent;
  fs::create_hard_link(path_of(hash, mode), to, absent);
  return !absent;
}

void SharedFiles::add(const std::string& hash, int mode, const fs::path& file) const {
  if (std::error_code there_already; is_hash(hash)) {
    fs::create_directory(folder_, there_already);
    fs::create_hard_link(file, path_of(hash, mode), there_already);
  }
}

void SharedFiles::remove_unused() const {
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, absent)) {
    if (entry.hard_link_count(absent) == 1) {
      fs::remove(entry.path(), absent);
    }
  }
}

}  // namespace jobq::storage
