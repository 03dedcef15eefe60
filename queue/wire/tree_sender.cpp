#include "queue/wire/tree_sender.hpp"

#include <fcntl.h>

#include <stdexcept>
#include <system_error>

#include "queue/model/errors.hpp"
#include "queue/model/text.hpp"

namespace jobq {
namespace {

File open_to_send(const fs::path& path) {
  try {
    return File::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::permission_denied) {
      throw UserError(error.what());
    }
    throw;
  }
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
    file_ = open_to_send(folder_ / entry.path);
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

}  // namespace jobq
