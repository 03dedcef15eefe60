#include "queue/serve/file_handler.hpp"

#include <algorithm>
#include <exception>
#include <format>
#include <system_error>
#include <utility>

#include "base/disk_space.hpp"
#include "base/read_only.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/serve/refusal.hpp"
#include "queue/storage/log_parts.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/storage/volumes.hpp"

namespace jobq::serve {
namespace {

/// Outputs and volumes change, and are empty until they are written to. The rest are snapshots.
bool is_changeable(const std::string& path) {
  return storage::task_of_output(path) || storage::volume_of_path(path);
}

bool may_write(store::Store& store, const protocol::Parcel& parcel) {
  if (const std::optional<std::string> volume = storage::volume_of_path(parcel.path)) {
    return store::has_queue_volume(store, parcel.run.task, *volume);
  }
  const std::optional<storage::CheckpointName> checkpoint =
      storage::read_checkpoint_name(parcel.path);
  return (checkpoint && checkpoint->run == parcel.run) ||
         parcel.path == storage::Storage::output(parcel.run.task) ||
         storage::is_upload_of(parcel.run, parcel.path);
}

/// Programs on this host would follow a stranger's link to the user's own files. One that only
/// leads down, as `latest -> epoch-3`, cannot leave its folder.
std::vector<std::string> take_out_outward_links(protocol::Tree& tree) {
  std::vector<std::string> paths;
  for (protocol::TreeEntry& entry : tree) {
    if (entry.kind == protocol::EntryKind::link && !protocol::stays_below(entry.link_target)) {
      paths.push_back(entry.path);
      // An entry that changes nothing takes its place, since files are asked for by their numbers.
      entry = {.path = std::format(".left-out-link-{}", paths.size()),
               .kind = protocol::EntryKind::gone};
    }
  }
  return paths;
}

void require_within(std::int64_t bytes, std::optional<std::int64_t> limit) {
  if (limit && bytes > *limit) {
    throw UserError(std::format("it holds {}, and the pool's --transfer-limit is {}",
                                format_size(bytes), format_size(*limit)));
  }
}

/// Whether the storage will never take such an entry, so that the worker should not try again.
bool is_lasting(const std::error_code& error) {
  return error == std::errc::filename_too_long || error == std::errc::illegal_byte_sequence ||
         error == std::errc::invalid_argument || error == std::errc::operation_not_supported ||
         error == std::errc::operation_not_permitted || error == std::errc::file_too_large;
}

void require_room(const storage::Storage& storage, std::int64_t bytes) {
  // Half the floor: below the whole of it no task starts, and those that run should still end.
  const DiskSpace space = disk_space(storage.folder());
  if (space.free - bytes < space.floor / 2) {
    throw std::runtime_error("the queue's storage has no room; free some, as with 'jq prune'");
  }
}

}  // namespace

void FileHandler::answer_next() {
  const protocol::Frame frame = channel_.receive();
  protocol::Message message = protocol::unpack_message(frame.message);
  const auto dispatch = [&](auto& question) -> protocol::Message {
    if constexpr (requires { this->answer(question); }) {
      return answer(question);
    } else if constexpr (requires { this->answer(question, frame.payload); }) {
      return answer(question, frame.payload);
    } else if constexpr (requires { this->data_.answer(question); }) {
      return data_.answer(question);
    } else {
      throw protocol::PipeError("the other end said something that is not about files");
    }
  };
  channel_.send(
      protocol::pack_message(answer_or_refuse([&] { return std::visit(dispatch, message); })));
}

protocol::Message FileHandler::answer(const protocol::Fetch& fetch) {
  const protocol::Parcel& parcel = fetch.parcel;
  const fs::path folder = storage_for(parcel.run).resolve(parcel.path);
  if (!store::may_read(store_, parcel.run.task, parcel.path)) {
    throw UserError("the task was not given it");
  }
  if (!is_changeable(parcel.path) && !fs::is_directory(folder)) {
    throw UserError("it has been removed from the queue's storage");
  }
  protocol::Tree tree = protocol::list_tree(folder);
  leave_out_the_queue(folder, tree);
  for (protocol::TreeEntry& entry : tree) {
    if (fetch.wants_hashes && entry.kind == protocol::EntryKind::file) {
      entry.hash = storage::hash_of_file(folder / entry.path);
    }
  }
  begin(parcel, {.listed = tree});
  return protocol::Listing{std::move(tree)};
}

protocol::Message FileHandler::answer(protocol::SendMore& more) {
  const fs::path folder = storage_for(more.parcel.run).resolve(more.parcel.path);
  Transfer& transfer = resume(more.parcel);
  if (!transfer.sender) {
    transfer.sender.emplace(folder, std::move(transfer.listed), std::move(more.wants));
  }
  for (std::int64_t sent = 0; sent < more.bytes && !transfer.sender->is_done();) {
    const auto [piece, bytes] = transfer.sender->next();
    channel_.send(protocol::pack_message(piece), bytes);
    sent += protocol::weight_of_piece(bytes);
  }
  if (transfer.sender->is_done()) {
    transfers_.erase(more.parcel);
  }
  return protocol::Done{};
}

protocol::Message FileHandler::answer(protocol::Deliver& delivery) {
  const auto& [run, path] = delivery.parcel;
  const storage::Storage storage = storage_for(run);
  if (!may_write(store_, delivery.parcel)) {
    throw UserError("it is not this run's");
  }
  transfers_.erase(delivery.parcel);  // An earlier try would keep this one out.
  Transfer transfer;
  if (admission_.is_rented) {
    transfer.left_out = take_out_outward_links(delivery.tree);
  }
  protocol::TreeReceiver& receiver = transfer.receiver.emplace(
      storage.resolve(path),
      storage.resolve(storage::Storage::staging(run)) / fs::path(path).filename(),
      std::move(delivery.tree),
      is_changeable(path) ? protocol::TreeReceiver::Mode::merge
                          : protocol::TreeReceiver::Mode::whole);
  if (storage::read_checkpoint_name(path)) {
    receiver.link_files_from(storage.resolve(storage::Storage::checkpoints(run.task)));
  }
  require_within(receiver.bytes_listed(), admission_.transfer_limit);
  require_room(storage, receiver.bytes_wanted());
  protocol::Wanted wanted{receiver.wants()};
  begin(delivery.parcel, std::move(transfer));
  return wanted;
}

protocol::Message FileHandler::answer(const protocol::TakeMore& more) {
  // The pieces are on their way, and have to be read whatever goes wrong.
  std::exception_ptr failure;
  const auto unless_failed = [&](const auto& step) {
    try {
      if (!failure) {
        step();
      }
    } catch (const std::system_error& error) {
      failure = is_lasting(error.code()) ? std::make_exception_ptr(UserError(error.what()))
                                         : std::current_exception();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  };
  const auto receiver = [&]() -> protocol::TreeReceiver& {
    return resume(more.parcel).receiver.value();
  };
  unless_failed([&] { require_room(storage_for(more.parcel.run), 0); });
  for (;;) {
    const protocol::Frame frame = channel_.receive();
    const protocol::Message message = protocol::unpack_message(frame.message);
    const auto* piece = std::get_if<protocol::Piece>(&message);
    if (piece == nullptr) {
      break;
    }
    unless_failed([&] { receiver().take(*piece, frame.payload); });
  }

  protocol::Done done;
  unless_failed([&] {
    if (receiver().has_all()) {
      const storage::Storage storage =
          storage_for(more.parcel.run);  // The fence, as late as it can be.
      if (storage::volume_of_path(more.parcel.path)) {
        // A host cannot tell what a task has removed from what was purged under it.
        receiver().keep_removed_in(
            storage.resolve(storage::Storage::set_aside(more.parcel.run.task)) / more.parcel.path);
      }
      receiver().finish();
      if (storage::read_checkpoint_name(more.parcel.path)) {
        make_files_read_only(storage.resolve(more.parcel.path));
      }
      std::error_code holds_more;
      fs::remove(storage.resolve(storage::Storage::staging(more.parcel.run)), holds_more);
      done.left_out = std::move(transfers_.extract(more.parcel).mapped().left_out);
    }
  });
  if (failure) {
    transfers_.erase(more.parcel);
    std::rethrow_exception(failure);
  }
  return done;
}

protocol::Message FileHandler::answer(const protocol::LogPiece& piece, std::string_view bytes) {
  const storage::Storage storage = storage_for(piece.run);
  if (piece.part < 0 || piece.offset < 0) {
    throw UserError("it is no part of a log");
  }
  require_within(piece.offset, admission_.transfer_limit);
  require_room(storage, 0);
  const fs::path log = storage.resolve(storage::Storage::log(piece.run));
  const std::int64_t size = storage::copy_into_log(log, piece.part, piece.offset, bytes);
  if (piece.sync) {
    sync_path(storage::log_part_path(log, piece.part));
  }
  return protocol::LogSize{size};
}

protocol::Message FileHandler::answer(const protocol::Survey& survey) {
  const storage::Storage storage = store_.storage();
  if (survey.tasks.size() > protocol::Survey::most_tasks) {
    throw UserError("too many tasks were asked about");
  }
  protocol::Standings standings;
  for (const TaskId task : survey.tasks) {
    // Other hosts keep their copies from one machine to the next, and must hear of them all.
    if (admission_.is_rented &&
        !store::has_dealt_with(store_, admission_.machine.value_or(0), task)) {
      standings.tasks.push_back({.task = task});
      continue;
    }
    std::error_code missing;
    protocol::Standing& standing = standings.tasks.emplace_back(store::standing_of(store_, task));
    standing.has_output =
        !fs::is_empty(storage.resolve(storage::Storage::output(task)), missing) && !missing;
  }
  return standings;
}

storage::Storage FileHandler::storage_for(const RunId& run) {
  // Neither is final: a run that was given up may be taken up again, and a mount may come back.
  if (!store::holds_open_run(store_, admission_, run)) {
    throw std::runtime_error("the attempt is not this worker's just now");
  }
  storage::Storage storage = store_.storage();
  if (!storage.is_present()) {
    throw std::runtime_error("the queue's storage is missing on its own host");
  }
  return storage;
}

// Closing any descriptor of the database drops this process's locks on it, and commits vanish.
void FileHandler::leave_out_the_queue(const fs::path& folder, protocol::Tree& tree) const {
  for (const char* suffix : {"", "-wal", "-shm"}) {
    const fs::path file = store_.paths().database().string() + suffix;
    std::error_code missing;
    if (fs::hard_link_count(file, missing) > 1 && !missing) {
      std::erase_if(tree, [&](const protocol::TreeEntry& entry) {
        return entry.kind == protocol::EntryKind::file &&
               fs::equivalent(folder / entry.path, file, missing);
      });
    }
  }
}

void FileHandler::begin(const protocol::Parcel& parcel, Transfer transfer) {
  // Beyond those under way are those that the worker has given up, or had no need of.
  if (transfers_.size() >= 4 * protocol::most_transfers_at_once) {
    transfers_.erase(std::ranges::min_element(
        transfers_, {}, [](const auto& entry) { return entry.second.last_used; }));
  }
  transfer.last_used = ++uses_;
  transfers_.insert_or_assign(parcel, std::move(transfer));
}

FileHandler::Transfer& FileHandler::resume(const protocol::Parcel& parcel) {
  const auto found = transfers_.find(parcel);
  if (found == transfers_.end()) {
    throw std::runtime_error("the transfer was cut off");
  }
  found->second.last_used = ++uses_;
  return found->second;
}

}  // namespace jobq::serve
