#include "workers/mirror/run_files.hpp"

#include <sys/stat.h>

#include <format>
#include <map>
#include <system_error>
#include <utility>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/storage/volumes.hpp"
#include "workers/mirror/undelivered.hpp"

namespace jobq::workers {
namespace {

using Right = PathLocks::Right;
using Kind = PathLocks::Kind;

void require_room(Mirror& mirror, std::int64_t bytes) {
  const auto fits = [&] {
    const DiskSpace space = disk_space(mirror.storage().folder());
    return bytes == 0 || space.free - bytes >= space.floor;
  };
  if (!fits()) {
    mirror.tidy(bytes);
  }
  if (!fits()) {
    throw std::system_error(std::make_error_code(std::errc::no_space_on_device),
                            std::format("cannot fetch {} into {}", format_size(bytes),
                                        quote(mirror.storage().folder().string())));
  }
}

/// A folder that is gone must not pass for an empty one.
protocol::Tree list_whole(const fs::path& folder) {
  if (!fs::is_directory(folder)) {
    throw UserError(quote(folder.string()) + " has been removed");
  }
  return protocol::list_tree(folder);
}

/// Zero if it has no other name.
ino_t shared_inode(const fs::path& file) {
  struct stat status{};
  const bool is_shared =
      ::lstat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1;
  return is_shared ? status.st_ino : 0;
}

/// A file that the earlier checkpoint has too need be neither sent nor stored again.
void mark_hard_links(protocol::Tree& tree, const fs::path& folder, const fs::path& earlier) {
  std::map<ino_t, fs::path> known;
  std::error_code swept;
  for (fs::recursive_directory_iterator file(earlier, swept), end; !swept && file != end;
       file.increment(swept)) {
    known[shared_inode(*file)] = file->path();
  }
  known.erase(0);
  for (protocol::TreeEntry& entry : tree) {
    if (const auto twin = known.find(shared_inode(folder / entry.path)); twin != known.end()) {
      entry.link_target = twin->second.lexically_relative(earlier.parent_path());
    }
  }
}

}  // namespace

RunFiles::RunFiles(Mirror& mirror, protocol::Start start, std::function<void(std::string)> tell)
    : mirror_(mirror),
      storage_(mirror.storage()),
      start_(std::move(start)),
      output_(storage::Storage::output(start_.id.task)),
      tell_(std::move(tell)),
      log_(mirror.transfers(), storage_.resolve(storage::Storage::log(start_.id)), start_.id) {
  for (const std::string& name : start_.queue_volumes) {
    if (!start_.needs.volumes.contains(name)) {
      volumes_.push_back(storage::volume_path(name));
    }
  }
}

VolumeCopy& RunFiles::volume(const std::string& path) {
  return copies_.try_emplace(path, mirror_, protocol::Parcel{.run = start_.id, .path = path})
      .first->second;
}

void RunFiles::use(std::string_view path, const std::stop_token& stop) {
  if (!using_) {
    using_ = mirror_.new_locks();
  }
  using_->take(path, Right::use, Kind::shared, stop);
  std::error_code not_here_yet;
  fs::last_write_time(storage_.resolve(path), fs::file_time_type::clock::now(), not_here_yet);
}

void RunFiles::fetch(const std::stop_token& stop) {
  storage_.create();  // It may have been purged.
  fetch_own_output(stop);
  fetch_snapshot(start_.upload, stop);
  fetch_snapshot(start_.attachment, stop);
  fetch_snapshot(start_.checkpoint, stop);
  for (; inputs_fetched_ < start_.inputs.size(); ++inputs_fetched_) {
    fetch_snapshot(start_.inputs[inputs_fetched_].checkpoint, stop);
    fetch_input(start_.inputs[inputs_fetched_].output, stop);
  }
  for (const std::string& path : volumes_) {
    volume(path).fetch(
        [&](const VolumeCopy::Chooser& choose) {
          download(path, protocol::TreeReceiver::Mode::replace, stop, choose);
        },
        stop);
  }
}

void RunFiles::fetch_snapshot(const std::string& path, const std::stop_token& stop) {
  if (path.empty()) {
    return;
  }
  use(path, stop);
  const PathLocks locks = mirror_.new_locks();
  locks.take(path, Right::transfer, Kind::alone, stop);
  // One that is here may have lost files to a purge. If it has not, only its list travels.
  const bool is_here = fs::exists(storage_.resolve(path));
  download(path,
           is_here ? protocol::TreeReceiver::Mode::replace : protocol::TreeReceiver::Mode::whole,
           stop);
}

void RunFiles::fetch_input(const std::string& output, const std::stop_token& stop) {
  if (output.empty()) {
    return;
  }
  use(output, stop);
  const PathLocks locks = mirror_.new_locks();
  locks.take(output, Right::transfer, Kind::alone, stop);
  // If that task has been retried and is running here, this host's copy is the newer.
  if (locks.try_take(output, Right::write, Kind::alone)) {
    keep_earlier_attempts(storage::task_of_output(output).value_or(0), 0);
    download(output, protocol::TreeReceiver::Mode::replace, stop);
  }
}

void RunFiles::fetch_own_output(const std::stop_token& stop) {
  use(output_, stop);
  const PathLocks locks = mirror_.new_locks();
  locks.take(output_, Right::transfer, Kind::alone, stop);
  writing_ = mirror_.new_locks();
  writing_->take(output_, Right::write, Kind::shared, stop);
  writing_->take(baseline().native(), Right::write, Kind::shared, stop);  // For this attempt.
  // With a baseline, another rank has been here first, and may be writing already.
  if (fs::exists(baseline())) {
    return;
  }
  protocol::Tree before;
  if (start_.id.attempt > 1) {
    keep_earlier_attempts(start_.id.task, start_.id.attempt);
    download(output_, protocol::TreeReceiver::Mode::replace, stop);
    remove_tree(storage_.resolve(storage::Storage::work(start_.id.task)));  // As on any other host.
    before = protocol::list_tree(storage_.resolve(output_));
  }
  create_folders_durably(baseline().parent_path());
  replace_file(baseline(), protocol::pack_message(protocol::Listing{std::move(before)}));
}

void RunFiles::keep_earlier_attempts(TaskId task, int open_attempt) {
  for (std::string& message : keep_unsettled(storage_, task, open_attempt)) {
    tell_(std::move(message));
  }
}

void RunFiles::download(const std::string& path, protocol::TreeReceiver::Mode mode,
                        const std::stop_token& stop,
                        const protocol::TreeReceiver::Chooser& choose) {
  const fs::path target = storage_.resolve(path);
  const std::string aside =
      std::format("{}/{:016x}", Mirror::partials, protocol::Checksum().add(path).result());
  use(aside, stop);
  const storage::SharedFiles shared(storage_);
  const auto receiver_for = [&](protocol::Tree listing) {
    protocol::TreeReceiver receiver(target, storage_.resolve(aside), std::move(listing), mode,
                                    shared, choose);
    require_room(mirror_, receiver.bytes_wanted());
    return receiver;
  };
  const bool is_new_upload = path == start_.upload && mode == protocol::TreeReceiver::Mode::whole;
  try {
    const protocol::TreeReceiver received = mirror_.transfers().download(
        {.parcel = {.run = start_.id, .path = path}, .wants_hashes = is_new_upload}, receiver_for,
        stop);
    for (const protocol::TreeEntry& entry : received.tree()) {
      shared.add(entry.hash, entry.mode, target / entry.path);
    }
  } catch (const UserError& error) {
    throw UserError("cannot fetch " + quote(path) + " from the queue's storage: " + error.what());
  }
}

void RunFiles::deliver(Collector::Batch& batch, const std::stop_token& stop) {
  for (auto event = batch.events.begin(); event != batch.events.end();) {
    const auto* checkpoint = std::get_if<protocol::CheckpointEvent>(&event->what);
    const bool stays = checkpoint == nullptr || checkpoint->path.empty() ||
                       event->offset <= start_.checkpoints_recorded ||
                       deliver_checkpoint(checkpoint->path, stop);
    event = stays ? std::next(event) : batch.events.erase(event);
  }
  if (!batch.end) {
    return;
  }
  protocol::RunEnd& end = *batch.end;
  log_.finish(stop);
  deliver_volumes(end, stop);
  std::string fault = bad_volume_.empty() ? bad_last_checkpoint_ : bad_volume_;
  const bool is_last = is_last_rank_here();
  try {
    if (is_last) {
      if (const protocol::Tree changes = changes_to_output(end); !changes.empty()) {
        upload(output_, storage_.resolve(output_), changes, stop);
      }
    }
    deliver_uploads(end.children, stop);
  } catch (const UserError& error) {
    fault = std::string("cannot send its output to the queue's host: ") + error.what() +
            keep_on_host(storage_, start_.id, output_);
    tell_(fault);
  }
  if (!fault.empty() && (end.outcome == Outcome::succeeded || end.outcome == Outcome::spawned)) {
    end.outcome = Outcome::failed;
    end.error = fault;
    end.children.clear();
  }
  if (end.exit_code && !fs::exists(baseline())) {
    end = {.outcome = Outcome::lost,
           .error = "its files on " + host_name() + " were removed while it ran"};
  }
  if (is_last) {
    mark_as_settled(storage_, start_.id);
  }
  writing_.reset();
}

void RunFiles::keep(Collector::Batch& batch) {
  const std::optional<protocol::RunEnd> end = batch.end;
  if (end) {
    batch.end = {.outcome = Outcome::lost, .error = "the queue had given it up"};
  }
  for (const protocol::TaskEvent& event : std::exchange(batch.events, {})) {
    if (const auto* checkpoint = std::get_if<protocol::CheckpointEvent>(&event.what)) {
      tell_("a checkpoint was not delivered" + keep_on_host(storage_, start_.id, checkpoint->path));
    }
  }
  for (; end && !volumes_.empty(); volumes_.pop_back()) {
    if (const std::string where = volume(volumes_.back()).set_changes_aside(); !where.empty()) {
      tell_("what it wrote to " + quote(volumes_.back()) + " was not delivered" + where);
    }
    copies_.erase(volumes_.back());
  }
  if (end && is_last_rank_here()) {
    if (!changes_to_output(*end).empty()) {
      const std::string fault =
          "its output was not delivered" + keep_on_host(storage_, start_.id, output_);
      batch.end->error += ", and " + fault;
      tell_(fault);
    }
    mark_as_settled(storage_, start_.id);
  }
}

bool RunFiles::deliver_checkpoint(const std::string& path, const std::stop_token& stop) {
  try {
    const fs::path folder = storage_.resolve(path);
    protocol::Tree tree = list_whole(folder);
    const std::string& earlier =
        delivered_checkpoint_.empty() ? start_.checkpoint : delivered_checkpoint_;
    if (earlier.starts_with(storage::Storage::checkpoints(start_.id.task) + "/")) {
      mark_hard_links(tree, folder, storage_.resolve(earlier));
    }
    upload(path, folder, tree, stop);
    delivered_checkpoint_ = path;
    bad_last_checkpoint_.clear();
  } catch (const UserError& error) {
    bad_last_checkpoint_ = std::string("cannot send a checkpoint to the queue's host: ") +
                           error.what() + keep_on_host(storage_, start_.id, path);
    tell_(bad_last_checkpoint_);
  }
  return bad_last_checkpoint_.empty();
}

void RunFiles::deliver_volumes(const protocol::RunEnd& end, const std::stop_token& stop) {
  for (; !volumes_.empty(); volumes_.pop_back()) {
    const std::string& path = volumes_.back();
    try {
      volume(path).deliver(
          end.exit_code || end.signal,
          [&](const protocol::Tree& changes) {
            upload(path, storage_.resolve(path), changes, stop);
          },
          stop);
    } catch (const UserError& error) {
      bad_volume_ = "cannot send what it wrote to " + quote(path) + ": " + error.what() +
                    volume(path).set_changes_aside();
      tell_(bad_volume_);
    }
    copies_.erase(path);
  }
}

// The ranks on a host share the output folder, so it is sent when none writes to it any more.
bool RunFiles::is_last_rank_here() {
  if (start_.needs.ranks <= 1) {
    return true;
  }
  if (!writing_) {
    writing_ = mirror_.new_locks();
  }
  // Without this, two that end together could each leave it to the other.
  writing_->release(baseline().native(), Right::write);
  return writing_->try_take(baseline().native(), Right::write, Kind::alone);
}

// Only what changed goes, so that ranks on several hosts do not undo each other's work.
protocol::Tree RunFiles::changes_to_output(const protocol::RunEnd& end) const {
  // Listed first: what a purge has taken must not pass for what the task has removed.
  protocol::Tree now = protocol::list_tree(storage_.resolve(output_));
  if (const std::optional<std::string> listed = read_file(baseline())) {
    return protocol::changes_between(
        std::get<protocol::Listing>(protocol::unpack_message(*listed)).tree, now);
  }
  // If it never started, whatever is here is an earlier attempt's.
  return start_.id.attempt == 1 || end.exit_code || end.signal ? now : protocol::Tree();
}

void RunFiles::deliver_uploads(std::vector<TaskSpec>& children, const std::stop_token& stop) {
  std::map<std::string, std::string> names;
  for (const TaskSpec& child : children) {
    if (!child.upload.empty() && !names.contains(child.upload)) {
      use(child.upload, stop);
      const fs::path folder = storage_.resolve(child.upload);
      names[child.upload] = storage::delivered_upload(start_.id, child.upload);
      upload(names[child.upload], folder, list_whole(folder), stop);
    }
  }
  for (TaskSpec& child : children) {
    child.upload = names[child.upload];
  }
}

void RunFiles::upload(const std::string& path, const fs::path& folder, const protocol::Tree& tree,
                      const std::stop_token& stop) {
  const std::vector<std::string> left_out =
      mirror_.transfers().upload({.run = start_.id, .path = path}, folder, tree, stop);
  if (!left_out.empty()) {
    tell_(std::format(
        "{} came without {} link{}, such as {}: a rented machine's links may only "
        "lead down from their own folder",
        quote(path), left_out.size(), left_out.size() == 1 ? "" : "s", quote(left_out.front())));
  }
}

fs::path RunFiles::baseline() const {
  return baseline_of(storage_, start_.id);
}

}  // namespace jobq::workers
