#include "queue/serve/data_sender.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/protocol/checksum.hpp"

namespace jobq::serve {
namespace {

constexpr Millis longest_scan{100};
constexpr Millis longest_turn{1500};

/// Fills each piece of one turn, from as many files as that takes.
class PieceWriter {
 public:
  PieceWriter(protocol::Channel& channel, std::int64_t bytes) : channel_(channel), left_(bytes) {}

  [[nodiscard]] bool has_room() const { return left_ > 0; }

  /// As much as there is room for. False if the file ends too soon.
  bool copy(const File& file, std::int64_t offset, std::int64_t end) {
    while (offset < end && has_room()) {
      const std::int64_t room = protocol::piece_bytes - std::ssize(piece_);
      const std::string bytes =
          file.read_at(offset, static_cast<std::size_t>(std::min({room, left_, end - offset})));
      if (bytes.empty()) {
        return false;
      }
      offset += std::ssize(bytes);
      piece_ += bytes;
      if (std::ssize(bytes) == room) {
        flush();
      }
      // The worker has judged the size by earlier files, which may have come much faster.
      left_ = system_clock().uptime() < until_ ? left_ - std::ssize(bytes) : 0;
    }
    return true;
  }

  void flush() {
    if (!piece_.empty()) {
      channel_.send(protocol::pack_message(protocol::Piece{}), piece_);
      piece_.clear();
    }
  }

 private:
  protocol::Channel& channel_;
  std::int64_t left_;
  Millis until_ = system_clock().uptime() + longest_turn;
  std::string piece_;
};

/// Closed if it has gone.
File open_listed(const std::string& path) {
  File file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), path);
  if (!file && errno == EACCES) {
    throw UserError("cannot read " + quote(path) + ": permission denied");
  }
  if (!file && errno != ENOENT && errno != ENOTDIR) {
    throw_errno("open", path);
  }
  return file;
}

bool is_as_listed(const File& file, const protocol::TreeEntry& entry, bool accepts_growth) {
  struct stat status{};
  return ::fstat(file.descriptor(), &status) == 0 &&
         (status.st_size == entry.size ? protocol::modified_ns(status) == entry.modified_ns
                                       : accepts_growth && status.st_size > entry.size);
}

}  // namespace

DataSender::DataSender(const fs::path& source, std::set<protocol::Inode> left_out,
                       const fs::path& scratch)
    : source_(source),
      walk_(source, std::move(left_out)),
      listing_(protocol::make_listing_file(scratch)) {}

protocol::DataScanned DataSender::scan_more() {
  const Millis until = system_clock().uptime() + longest_scan;
  std::string records;
  bool is_whole = false;
  while (!is_whole && system_clock().uptime() < until) {
    const std::optional<protocol::TreeEntry> entry = walk_.next();
    is_whole = !entry;
    if (entry) {
      records += scanned_.totals.add(*entry);
    }
  }
  listing_.write(records);
  if (is_whole && scanned_.totals.entries == 0) {
    throw UserError("it has gone, or is one of the queue's own files");
  }
  if (is_whole) {
    scanned_.listing_bytes = listing_.size();
  }
  return scanned_;
}

void DataSender::send(const protocol::SendListing& request, protocol::Channel& channel) const {
  const std::int64_t size = scanned_.listing_bytes.value_or(0);
  if (request.offset < 0 || request.offset >= size || request.bytes <= 0) {
    throw UserError("that is no part of the listing");
  }
  PieceWriter pieces(channel, request.bytes);
  pieces.copy(listing_, request.offset, size);
  pieces.flush();
}

protocol::DataSent DataSender::send(const protocol::SendData& request, protocol::Channel& channel) {
  PieceWriter pieces(channel, request.bytes);
  protocol::DataSent sent;
  std::int64_t offset = request.offset;
  for (auto index = request.entries.begin();
       index != request.entries.end() && pieces.has_room() && sent.changed.empty();
       ++index, offset = 0) {
    const protocol::TreeEntry& entry = file_at(*index);
    if (offset < 0 || offset > entry.size) {
      throw UserError("that is no part of the file");
    }
    const std::string path = protocol::path_in_source(source_, entry.path);
    const File file = open_listed(path);
    // Bytes that were read during a change carry the old time, so no later listing takes them.
    if (!file || !pieces.copy(file, offset, entry.size) ||
        !is_as_listed(file, entry, request.accepts_growth)) {
      sent.changed = path;
    }
  }
  pieces.flush();
  return sent;
}

const protocol::TreeEntry& DataSender::file_at(std::int64_t index) {
  while (reader_.index() < index) {
    std::optional<protocol::TreeEntry> entry = reader_.next();
    if (!entry) {
      break;
    }
    last_read_ = std::move(*entry);
  }
  if (index < 0 || reader_.index() != index || last_read_.kind != protocol::EntryKind::file) {
    throw UserError("a file was asked for that is not next on the list");
  }
  return last_read_;
}

}  // namespace jobq::serve
