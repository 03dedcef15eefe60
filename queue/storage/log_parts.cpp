#include "queue/storage/log_parts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <system_error>

namespace jobq::storage {

fs::path log_part_path(const fs::path& log, std::int64_t part) {
  return part == 0 ? log : fs::path(log.string() + "." + std::to_string(part));
}

std::vector<std::int64_t> log_parts(const fs::path& log) {
  const std::string prefix = log.filename().string() + ".";
  std::vector<std::int64_t> parts;
  std::error_code no_folder_yet;
  for (const auto& entry : fs::directory_iterator(log.parent_path(), no_folder_yet)) {
    const std::string name = entry.path().filename().string();
    std::int64_t part = 0;
    if (name.starts_with(prefix)) {
      std::from_chars(name.data() + prefix.size(), name.data() + name.size(), part);
    }
    if (part > 0 || name == log.filename()) {
      parts.push_back(part);
    }
  }
  std::ranges::sort(parts);
  return parts;
}

std::int64_t copy_into_log(const fs::path& log, std::int64_t part, std::int64_t offset,
                           std::string_view bytes) {
  fs::create_directories(log.parent_path());
  const File file = File::open(log_part_path(log, part), O_WRONLY | O_CREAT);
  const std::int64_t size = file.size();
  if (offset <= size && size - offset < std::ssize(bytes)) {
    // Not appended: a pipe that was cut may be writing the same bytes just now.
    ::lseek(file.descriptor(), size, SEEK_SET);
    file.write(bytes.substr(static_cast<std::size_t>(size - offset)));
  }
  if (size == 0 && part > 0) {
    std::vector<std::int64_t> later = log_parts(log);
    std::erase(later, 0);
    for (std::size_t index = 0; index + 2 < later.size(); ++index) {
      remove_tree(log_part_path(log, later[index]));
    }
  }
  return file.size();
}

}  // namespace jobq::storage
