#include "queue/protocol/tree_sender.hpp"

#include <fcntl.h>

#include <cerrno>
#include <stdexcept>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq::protocol {
namespace {

/// Step by step, since any folder on the way may have become a link since it was listed.
File open_to_send(const fs::path& top, const fs::path& path) {
  File file = File::open(top, O_PATH | O_DIRECTORY);
  for (const fs::path& step : path) {
    const int next =
        ::openat(file.descriptor(), step.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (next < 0 && errno == EACCES) {
      throw UserError("cannot read " + quote((top / path).string()) + ": permission denied");
    }
    if (next < 0) {
      throw_errno("open", top / path);
    }
    file = File(next, top / path);
  }
  return file;
}

}  // namespace

TreeSender::TreeSender(fs::path folder, Tree tree, std::vector<Want> wants)
    : folder_(std::move(folder)), tree_(std::move(tree)), wants_(std::move(wants)) {
  for (const Want& want : wants_) {
    if (want.entry >= tree_.size() || tree_[want.entry].kind != EntryKind::file ||
        want.offset < 0 || want.offset > tree_[want.entry].size) {
      throw UserError("a file was asked for that is not on the list");
    }
  }
}

std::pair<Piece, std::string> TreeSender::next() {
  Want& want = wants_.at(next_want_);
  const TreeEntry& entry = tree_[want.entry];
  if (!file_) {
    file_ = open_to_send(folder_, entry.path);
    checksum_ = Checksum(file_, want.offset);
  }
  const auto size = static_cast<std::size_t>(std::min(piece_bytes, entry.size - want.offset));
  std::string bytes = file_.read_at(want.offset, size);
  if (bytes.size() < size) {
    throw std::runtime_error(quote(entry.path) + " shrank while it was being sent");
  }
  Piece piece{.entry = want.entry, .offset = want.offset};
  checksum_.add(bytes);
  want.offset += std::ssize(bytes);
  if (want.offset == entry.size) {
    piece.checksum = checksum_.result();
    file_ = File();
    ++next_want_;
  }
  return {piece, std::move(bytes)};
}

}  // namespace jobq::protocol
