#include "workers/mirror/volume_copy.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "workers/mirror/merge_trees.hpp"
#include "workers/mirror/undelivered.hpp"

namespace jobq::workers {
namespace {

using protocol::EntryKind;
using protocol::Tree;
using protocol::TreeEntry;
using Right = PathLocks::Right;

Tree read_record(const storage::Storage& mirror, const std::string& path) {
  const std::optional<std::string> record = read_file(mirror.resolve(record_of_volume(path)));
  return record ? std::get<protocol::Listing>(protocol::unpack_message(*record)).tree : Tree();
}

/// The record's entries that `now` still has, changed or not.
Tree without_missing(Tree record, const Tree& now) {
  std::erase_if(record, [&](const TreeEntry& entry) {
    return !std::ranges::binary_search(now, entry.path, {}, &TreeEntry::path);
  });
  return record;
}

Tree unsent_files(const storage::Storage& mirror, const std::string& path) {
  Tree changes = protocol::changes_between(read_record(mirror, path),
                                           protocol::list_tree(mirror.resolve(path)));
  std::erase_if(changes, [](const TreeEntry& entry) {
    return entry.kind == EntryKind::folder || entry.kind == EntryKind::gone;
  });
  return changes;
}

}  // namespace

VolumeCopy::VolumeCopy(Mirror& mirror, protocol::Parcel parcel)
    : mirror_(mirror),
      parcel_(std::move(parcel)),
      folder_(mirror.storage().resolve(parcel_.path)),
      share_(mirror.new_locks()) {}

void VolumeCopy::fetch(const std::function<void(const Chooser&)>& download,
                       const std::stop_token& stop) {
  const PathLocks locks = mirror_.new_locks();
  locks.take(path(), Right::transfer, PathLocks::Kind::alone, stop);
  share_.take(path(), Right::use, PathLocks::Kind::shared, stop);
  const bool is_here = fs::exists(folder_);
  Tree base = read_record(mirror_.storage(), path());
  const Tree here = protocol::list_tree(folder_);
  // What went missing while no task ran was purged. That must not pass for a task's removal.
  if (const std::size_t listed = base.size(); !is_here || is_only_user()) {
    base = without_missing(std::move(base), here);
    if (base.size() != listed) {
      write_record(base);
    }
  }
  Tree there;
  download([&](const Tree& listing) {
    there = listing;
    return protocol::changes_between(here, merge_trees(base, here, there));
  });
  if (there != base) {
    write_record(std::move(there));
  }
  fs::last_write_time(folder_, fs::file_time_type::clock::now());  // For the sweep.
}

void VolumeCopy::deliver(bool has_exited, const std::function<void(const Tree&)>& upload,
                         const std::stop_token& stop) {
  const auto base_for = [&](const Tree& here) {
    Tree record = read_record(mirror_.storage(), path());
    return has_exited ? record : without_missing(std::move(record), here);
  };
  // A task that only read need not wait for the transfers of others.
  if (const Tree here = protocol::list_tree(folder_); here == base_for(here)) {
    return;
  }
  const PathLocks locks = mirror_.new_locks();
  locks.take(path(), Right::transfer, PathLocks::Kind::alone, stop);
  // In this order, a purge that comes between them is not taken for the task's removal of files.
  Tree here = protocol::list_tree(folder_);
  if (!fs::is_directory(folder_)) {
    throw UserError(quote(folder_.native()) + " has been removed");
  }
  const Tree base = base_for(here);
  const Tree there = Pipe::Turn(mirror_.transfers().pipe(), stop)
                         .ask<protocol::Listing>(protocol::Fetch{.parcel = parcel_})
                         .tree;
  upload(protocol::changes_between(there, merge_trees(base, here, there)));
  write_record(std::move(here));
}

std::string VolumeCopy::set_changes_aside() {
  const PathLocks locks = mirror_.new_locks();
  if (!locks.try_take(path(), Right::transfer, PathLocks::Kind::alone) || !is_only_user()) {
    return "";
  }
  const fs::path kept = kept_path(mirror_.storage(), parcel_.run, path());
  for (const TreeEntry& entry : unsent_files(mirror_.storage(), path())) {
    create_folders_durably((kept / entry.path).parent_path());
    fs::rename(folder_ / entry.path, kept / entry.path);
  }
  write_record(
      without_missing(read_record(mirror_.storage(), path()), protocol::list_tree(folder_)));
  return fs::exists(kept) ? say_where_kept(kept) : "";
}

bool VolumeCopy::is_only_user() const {
  return share_.try_take(path(), Right::use, PathLocks::Kind::alone) &&
         share_.try_take(path(), Right::use, PathLocks::Kind::shared);
}

void VolumeCopy::write_record(Tree tree) const {
  const fs::path record = mirror_.storage().resolve(record_of_volume(path()));
  create_folders_durably(record.parent_path());
  replace_file(record, protocol::pack_message(protocol::Listing{std::move(tree)}));
}

std::string record_of_volume(const std::string& path) {
  return "records/" + path;
}

bool has_unsent_files(const storage::Storage& mirror, const std::string& path) {
  return !unsent_files(mirror, path).empty();
}

}  // namespace jobq::workers
