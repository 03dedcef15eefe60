#include "queue/protocol/tree_receiver.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <format>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/errors.hpp"
#include "base/read_only.hpp"
#include "base/text.hpp"

namespace jobq::protocol {
namespace {

/// 16 TiB: small enough that the sizes of a tree add up without overflow.
constexpr std::int64_t largest_file = std::int64_t{1} << 44;

void check_entries(const Tree& tree) {
  if (tree.size() > most_tree_entries) {
    throw UserError(std::format("there are more than {} files to send; pack them into an archive",
                                most_tree_entries));
  }
  std::set<std::string_view> paths;
  for (const TreeEntry& entry : tree) {
    if (!stays_below(entry.path) || !paths.insert(entry.path).second || entry.size < 0 ||
        entry.size > largest_file || (entry.kind == EntryKind::link && entry.link_target.empty())) {
      throw UserError(quote(entry.path) + " cannot be an entry of a folder");
    }
  }
}

bool is_real_folder(const fs::path& path) {
  std::error_code missing;
  return fs::is_directory(fs::symlink_status(path, missing));
}

/// Whether `folder` can be reached from `top` without following a link.
bool is_reachable(fs::path top, const fs::path& folder) {
  return std::ranges::all_of(folder,
                             [&](const fs::path& step) { return is_real_folder(top /= step); });
}

File lock_folder(const fs::path& path) {
  fs::create_directories(path);
  File folder = File::open(path, O_RDONLY | O_DIRECTORY);
  // Any other failure is a file system without locks, which must still take files.
  if (::flock(folder.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw std::runtime_error("an earlier transfer of it has not ended yet");
  }
  return folder;
}

void clear(const fs::path& path) {
  if (!remove_tree(path)) {
    throw std::runtime_error("cannot remove " + quote(path.string()));
  }
}

/// Replaces whatever is in the way, links included.
void make_reachable(fs::path top, const fs::path& folder) {
  for (const fs::path& step : folder) {
    top /= step;
    if (!is_real_folder(top)) {
      std::error_code missing;
      fs::remove(top, missing);
      fs::create_directory(top);
    }
  }
}

/// At the end of the tree, so that the sender's numbers hold. Returns the paths of all `changes`.
std::set<std::string> add_removals(Tree& tree, Tree changes) {
  std::set<std::string> paths;
  for (TreeEntry& change : changes) {
    paths.insert(change.path);
    if (change.kind == EntryKind::gone) {
      tree.push_back(std::move(change));
    }
  }
  return paths;
}

}  // namespace

TreeReceiver::TreeReceiver(fs::path target, fs::path aside, Tree tree, Mode mode,
                           const std::optional<storage::SharedFiles>& shared, const Chooser& choose)
    : target_(std::move(target)), aside_(std::move(aside)), tree_(std::move(tree)), mode_(mode) {
  check_entries(tree_);
  lock_ = lock_folder(aside_);
  if (mode_ == Mode::whole && fs::exists(target_)) {
    tree_.clear();
  }
  std::set<std::string> chosen;
  if (mode_ == Mode::replace) {
    chosen =
        add_removals(tree_, choose ? choose(tree_) : changes_between(list_tree(target_), tree_));
  }
  std::set<fs::path> partials;
  for (std::size_t index = 0; index < tree_.size(); ++index) {
    const TreeEntry& entry = tree_[index];
    if (choose && !chosen.contains(entry.path)) {
      continue;
    }
    if ((entry.kind == EntryKind::file || mode_ == Mode::replace) &&
        is_reachable(target_, fs::path(entry.path).parent_path()) &&
        describe_entry(target_, entry.path) == entry) {
      continue;
    }
    changes_.push_back(index);
    if (entry.kind != EntryKind::file) {
      continue;
    }
    partials.insert(partial(entry));
    if (!shared || !shared->link(entry.hash, entry.mode, partial(entry))) {
      std::error_code none_yet;
      const auto size = static_cast<std::int64_t>(fs::file_size(partial(entry), none_yet));
      wants_.push_back({.entry = index, .offset = none_yet ? 0 : std::min(size, entry.size)});
    }
  }
  for (const fs::directory_entry& left : fs::directory_iterator(aside_)) {
    if (!partials.contains(left.path())) {
      clear(left.path());
    }
  }
}

fs::path TreeReceiver::partial(const TreeEntry& entry) const {
  return aside_ / std::format("{:016x}-{}-{}", Checksum().add(entry.path).result(), entry.size,
                              entry.modified_ns);
}

// Not the partial's name, since a later try would append to that.
fs::path TreeReceiver::linked(const TreeEntry& entry) const {
  return partial(entry) += ".linked";
}

void TreeReceiver::link_files_from(const fs::path& folder) {
  std::erase_if(wants_, [&](const Want& want) {
    const TreeEntry& entry = tree_[want.entry];
    const fs::path source = entry.link_target;
    if (!stays_below(source) || !is_reachable(folder, source.parent_path())) {
      return false;
    }
    const std::optional<TreeEntry> known = describe_entry(folder, source);
    if (!known || known->kind != EntryKind::file || known->size != entry.size) {
      return false;
    }
    std::error_code not_linked;
    fs::create_hard_link(folder / source, linked(entry), not_linked);
    return !not_linked;
  });
}

std::int64_t TreeReceiver::bytes_listed() const {
  std::int64_t bytes = 0;
  for (const TreeEntry& entry : tree_) {
    bytes += entry.size;
  }
  return bytes;
}

std::int64_t TreeReceiver::bytes_wanted() const {
  std::int64_t bytes = 0;
  for (const Want& want : wants_) {
    bytes += tree_[want.entry].size - want.offset;
  }
  return bytes;
}

void TreeReceiver::take(const Piece& piece, std::string_view bytes) {
  if (has_all() || piece.entry != wants_[next_want_].entry) {
    throw UserError("a file came that was not asked for");
  }
  const TreeEntry& entry = tree_[piece.entry];
  if (!file_) {
    file_ = File::open(partial(entry), O_RDWR | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);
    offset_ = wants_[next_want_].offset;
    fs::resize_file(partial(entry), static_cast<std::uintmax_t>(offset_));
    checksum_ = Checksum(file_, offset_);
  }
  const std::int64_t end = offset_ + std::ssize(bytes);
  if (piece.offset != offset_ || end > entry.size ||
      piece.checksum.has_value() != (end == entry.size)) {
    throw UserError(quote(entry.path) + " came with another size than was announced");
  }
  file_.write(bytes);
  checksum_.add(bytes);
  // The disk works while the network does, and little is left for the sync at the end.
  constexpr std::int64_t flush_every = 8 << 20;
  if (end / flush_every > offset_ / flush_every) {
    ::sync_file_range(file_.descriptor(), 0, end, SYNC_FILE_RANGE_WRITE);
  }
  offset_ = end;
  if (piece.checksum) {
    close_file(entry, *piece.checksum);
  }
}

void TreeReceiver::close_file(const TreeEntry& entry, std::uint64_t checksum) {
  const File file = std::exchange(file_, File());
  if (checksum != checksum_.result()) {
    clear(partial(entry));
    throw std::runtime_error(quote(entry.path) + " arrived with the wrong checksum");
  }
  const std::chrono::nanoseconds modified(entry.modified_ns);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(modified);
  const std::array times{
      timespec{.tv_nsec = UTIME_OMIT},
      timespec{.tv_sec = seconds.count(), .tv_nsec = (modified - seconds).count()}};
  // Some network file systems refuse these two, and the bytes are what matters.
  ::fchmod(file.descriptor(), (static_cast<mode_t>(entry.mode) & ACCESSPERMS) | S_IRUSR | S_IWUSR);
  ::futimens(file.descriptor(), times.data());
  ++next_want_;
}

void TreeReceiver::keep_removed_in(const fs::path& folder) const {
  for (const TreeEntry& entry : tree_) {
    const fs::path parent = fs::path(entry.path).parent_path();
    if (entry.kind == EntryKind::gone && is_reachable(target_, parent) &&
        fs::exists(fs::symlink_status(target_ / entry.path))) {
      create_folders_durably(folder);
      make_reachable(folder, parent);
      clear(folder / entry.path);
      fs::rename(target_ / entry.path, folder / entry.path);
    }
  }
}

void TreeReceiver::finish() {
  if (!has_all()) {
    throw UserError("some files never came");
  }
  // A merge whose entries are all in place may repeat one that was cut off before its sync.
  if (mode_ == Mode::replace && changes_.empty()) {
    fs::create_directories(target_);
  } else if (mode_ != Mode::whole) {
    // Synced first, or a crash could leave a torn file that has the right size and time.
    sync_tree(aside_);
    create_folders_durably(target_);
    make_writable(target_);
    lay_out(target_);
    sync_tree(target_);
  } else if (!fs::exists(target_)) {
    const fs::path whole = aside_ / "whole";
    fs::create_directory(whole);
    lay_out(whole);
    sync_tree(whole);
    create_folders_durably(target_.parent_path());
    fs::rename(whole, target_);
    sync_path(target_.parent_path());
    sync_path(target_.parent_path().parent_path());  // `aside` may have made it, without a sync.
  }
  remove_tree(aside_);
}

void TreeReceiver::lay_out(const fs::path& top) const {
  for (const std::size_t index : changes_) {
    const TreeEntry& entry = tree_[index];
    const fs::path parent = fs::path(entry.path).parent_path();
    if (entry.kind == EntryKind::folder) {
      make_reachable(top, entry.path);
    } else if (entry.kind == EntryKind::gone && is_reachable(top, parent)) {
      clear(top / entry.path);
    } else if (entry.kind == EntryKind::link) {
      make_reachable(top, parent);
      clear(top / entry.path);
      fs::create_symlink(entry.link_target, top / entry.path);
    }
  }
  for (const std::size_t index : changes_) {
    const TreeEntry& entry = tree_[index];
    if (entry.kind != EntryKind::file) {
      continue;
    }
    make_reachable(top, fs::path(entry.path).parent_path());
    if (is_real_folder(top / entry.path)) {
      clear(top / entry.path);
    }
    const bool is_linked = !entry.link_target.empty() && fs::exists(linked(entry));
    fs::rename(is_linked ? linked(entry) : partial(entry), top / entry.path);
  }
}

}  // namespace jobq::protocol
