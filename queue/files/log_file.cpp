#include "queue/files/log_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <system_error>

namespace jobq {
namespace {

fs::path part_path(const fs::path& log, std::int64_t start) {
  return start == 0 ? log : fs::path(log.string() + "." + std::to_string(start));
}

std::optional<std::int64_t> first_part_after(const fs::path& log, std::int64_t start) {
  if (start < 0 && fs::exists(log)) {
    return 0;
  }
  const std::string prefix = log.filename().string() + ".";
  std::optional<std::int64_t> first;
  std::error_code no_folder_yet;
  for (const auto& entry : fs::directory_iterator(log.parent_path(), no_folder_yet)) {
    const std::string name = entry.path().filename().string();
    std::int64_t offset = 0;
    if (name.starts_with(prefix)) {
      std::from_chars(name.data() + prefix.size(), name.data() + name.size(), offset);
    }
    if (offset > std::max<std::int64_t>(start, 0)) {
      first = std::min(offset, first.value_or(offset));
    }
  }
  return first;
}

}  // namespace

void LogWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (written_ == part_end_) {
      start_part();
    }
    const std::string_view piece = bytes.substr(0, static_cast<std::size_t>(part_end_ - written_));
    bytes.remove_prefix(piece.size());
    written_ += std::ssize(piece);
    part_.write(piece);
  }
}

void LogWriter::start_part() {
  if (later_parts_.size() == 2) {
    remove_tree(later_parts_.front());
    later_parts_.pop_front();
  }
  fs::create_directories(log_.parent_path());
  const fs::path path = part_path(log_, written_);
  part_ = File::open(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (written_ > 0) {
    later_parts_.push_back(path);
  }
  part_end_ = written_ + std::max<std::int64_t>(limit_ / (written_ == 0 ? 2 : 4), 1);
}

void LogWriter::sync() const {
  if (part_) {
    part_.sync();
  }
}

LogReader::Chunk LogReader::read() {
  Chunk chunk{.bytes = read_part()};
  while (chunk.bytes.empty()) {
    const std::optional<std::int64_t> next = first_part_after(log_, part_start_);
    if (!next) {
      break;
    }
    // The writer may have filled the current part since it was last read.
    chunk.bytes = read_part();
    if (chunk.bytes.empty()) {
      part_ = File::open_if_exists(part_path(log_, *next), O_RDONLY);
      chunk.dropped += *next - position_;
      part_start_ = position_ = *next;
      chunk.bytes = read_part();
    }
  }
  position_ += std::ssize(chunk.bytes);
  return chunk;
}

std::string LogReader::read_part() const {
  constexpr std::size_t chunk_size = 1 << 18;
  return part_ ? part_.read_at(position_ - part_start_, chunk_size) : std::string();
}

}  // namespace jobq
