#include "queue/storage/log_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "queue/storage/log_parts.hpp"

namespace jobq::storage {
namespace {

std::optional<std::int64_t> first_part_after(const fs::path& log, std::int64_t start) {
  const std::vector<std::int64_t> parts = log_parts(log);
  const auto next = std::ranges::upper_bound(parts, start);
  return next == parts.end() ? std::nullopt : std::optional(*next);
}

}  // namespace

void LogWriter::resume() {
  part_ = File::open_if_exists(log_, O_WRONLY | O_APPEND);
  written_ = part_ ? part_.size() : 0;
  part_end_ = part_ ? std::max(written_, limit_ / 2) : 0;
}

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
  // No higher than logs/, or they would be made beneath a storage that is unmounted.
  fs::create_directory(log_.parent_path().parent_path());
  fs::create_directory(log_.parent_path());
  const fs::path path = log_part_path(log_, written_);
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
      part_ = File::open_if_exists(log_part_path(log_, *next), O_RDONLY);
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

}  // namespace jobq::storage
