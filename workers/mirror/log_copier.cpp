#include "workers/mirror/log_copier.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/errors.hpp"
#include "queue/storage/log_parts.hpp"

namespace jobq::workers {

bool LogCopier::send_more() {
  const std::scoped_lock lock(mutex_);
  const std::size_t most = std::min(static_cast<std::size_t>(transfers_.turn_bytes()),
                                    protocol::Channel::largest_payload);
  for (const std::int64_t part : storage::log_parts(log_)) {
    if (part < part_ || is_refused_) {
      continue;
    }
    const std::int64_t offset = part == part_ ? sent_ : 0;
    const File file = File::open_if_exists(storage::log_part_path(log_, part), O_RDONLY);
    if (const std::string bytes = file ? file.read_at(offset, most) : ""; !bytes.empty()) {
      send({.run = run_, .part = part, .offset = offset}, bytes);
      return true;
    }
  }
  return false;
}

void LogCopier::finish(const std::stop_token& stop) {
  while (send_more()) {
    throw_if_stopped(stop);
  }
  const std::scoped_lock lock(mutex_);
  if (sent_ > 0) {
    send({.run = run_, .part = part_, .offset = sent_, .sync = true}, "");
  }
}

void LogCopier::send(const protocol::LogPiece& piece, std::string_view bytes) {
  try {
    sent_ = Pipe::Turn(transfers_.pipe()).ask<protocol::LogSize>(piece, bytes).size;
    part_ = piece.part;
  } catch (const UserError&) {
    is_refused_ = true;
  }
}

}  // namespace jobq::workers
