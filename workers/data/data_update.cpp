#include "workers/data/data_update.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <format>
#include <system_error>
#include <thread>
#include <utility>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/protocol/data_walk.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

constexpr Millis data_report_interval = 500ms;
constexpr Millis data_sync_interval = 30s;
/// Logs and checkpoints wait for this long.
constexpr Millis data_turn = 500ms;
/// A file that grows may have been replaced, so it takes a few changes to believe that it is a log.
constexpr int changes_before_accepting_growth = 2;
constexpr int most_changes = 10;

}  // namespace

DataUpdate::DataUpdate(Mirror& mirror, protocol::Parcel parcel, std::stop_token stop,
                       std::function<void(const std::string&)> show)
    : mirror_(mirror),
      parcel_(std::move(parcel)),
      stop_(std::move(stop)),
      show_(std::move(show)),
      copy_(mirror, DataCopy::path_of(parcel_.path)),
      reported_at_(system_clock().uptime()) {}

fs::path DataUpdate::run(const PathLocks& holder) {
  holder.take(copy_.path(), PathLocks::Right::use, PathLocks::Kind::shared, stop_);
  fs::create_directories(copy_.folder());
  const fs::path check = copy_.folder() / "check";
  const std::optional<std::string> before = read_file(check);
  const PathLocks locks = mirror_.new_locks();
  await_turn(locks);

  // A check that began while this run waited is as good as its own.
  std::optional<DataCopy::Current> current = copy_.current();
  if (!current || current->check == before || current->check != read_file(check)) {
    const std::string name = random_name();
    write_file(check, name);
    write_file(copy_.folder() / "progress", "");
    current = compare_and_fetch();
    current->check = name;
    copy_.set_current(*current);
    ask(protocol::ForgetData{parcel_}, {});
  }
  holder.take(copy_.path_of_version(current->version), PathLocks::Right::use,
              PathLocks::Kind::shared, stop_);
  return copy_.version(current->version) / protocol::top_name(parcel_.path);
}

void DataUpdate::await_turn(const PathLocks& locks) {
  while (!locks.try_take(copy_.path(), PathLocks::Right::transfer, PathLocks::Kind::alone)) {
    throw_if_stopped(stop_);
    if (const auto text = read_file(copy_.folder() / "progress"); text && !text->empty()) {
      show_(*text);
    }
    std::this_thread::sleep_for(20ms);
  }
}

DataCopy::Current DataUpdate::compare_and_fetch() {
  for (int changes = 0;;) {
    const protocol::DataScanned scanned = scan();
    const std::uint64_t digest = scanned.totals.digest;
    // Its own files count too, since scratch disks are purged, and tasks write where they read.
    if (const std::optional<DataCopy::Current> current = copy_.current();
        current && current->source_digest == digest &&
        current->own_digest == digest_of(current->version)) {
      return *current;
    }
    const std::string partial = std::format("{:016x}{}", digest, partial_suffix);
    const std::string changed = fill(partial, scanned, changes >= changes_before_accepting_growth);
    if (changed.empty()) {
      const std::string version = random_name();
      sync_tree(copy_.version(partial));
      fs::rename(copy_.version(partial), copy_.version(version));
      remove_tree(copy_.parts());
      return {.version = version, .source_digest = digest, .own_digest = digest_of(version)};
    }
    if (++changes == most_changes) {
      throw UserError("it keeps changing, last in " + quote(changed) +
                      "; retry when it is at rest, or move what changes out of it");
    }
  }
}

protocol::DataScanned DataUpdate::scan() {
  for (bool is_first = true;; is_first = false) {
    const auto scanned = Pipe::Turn(mirror_.transfers().pipe(), stop_)
                             .ask<protocol::DataScanned>(
                                 protocol::ScanData{.parcel = parcel_, .is_first = is_first});
    if (scanned.listing_bytes) {
      return scanned;
    }
    throw_if_stopped(stop_);
    report([&] { return std::format("is being listed: {} files so far", scanned.totals.entries); });
  }
}

std::uint64_t DataUpdate::digest_of(const std::string& version) {
  protocol::DataWalk walk(copy_.version(version) / protocol::top_name(parcel_.path));
  protocol::DataTotals totals;
  while (const std::optional<protocol::TreeEntry> entry = walk.next()) {
    throw_if_stopped(stop_);
    totals.add(*entry);
    report([&] { return std::format("is being checked: {} files so far", totals.entries); });
  }
  return totals.digest;
}

std::string DataUpdate::fill(const std::string& partial, const protocol::DataScanned& scanned,
                             bool accepts_growth) {
  copy_.discard_unsynced();
  const File listing = fetch_listing(scanned.listing_bytes.value_or(0));
  DataReceiver receiver(listing, copy_.version(partial), copy_.parts());
  lay_out(receiver, partial);
  require_room(receiver);
  write_file(copy_.folder() / "source", parcel_.path);

  const auto progress = [&, bytes = scanned.totals.bytes] {
    return std::format("is on its way: {} of {} have arrived, and {} file{} to go",
                       format_size(bytes - receiver.bytes_left()), format_size(bytes),
                       receiver.files_left(), receiver.files_left() == 1 ? " is" : "s are");
  };
  publish(progress());
  for (Millis synced_at = system_clock().uptime(); receiver.files_left() > 0;) {
    protocol::SendData request = receiver.next_request(turn_bytes_);
    request.parcel = parcel_;
    request.accepts_growth = accepts_growth;
    protocol::DataSent sent = ask(request, [&](std::string_view piece) {
      receiver.take(piece);
      report(progress);
    });
    if (!sent.changed.empty()) {
      return std::move(sent.changed);
    }
    require_room(receiver);
    if (system_clock().uptime() >= synced_at + data_sync_interval) {
      copy_.sync();
      synced_at = system_clock().uptime();
    }
  }
  return "";
}

File DataUpdate::fetch_listing(std::int64_t size) {
  File listing = protocol::make_listing_file(copy_.folder());
  while (listing.size() < size) {
    ask(protocol::SendListing{.parcel = parcel_, .offset = listing.size(), .bytes = turn_bytes_},
        [&](std::string_view piece) { listing.write(piece); });
    report([] { return "is being listed"; });
  }
  turn_bytes_ = protocol::piece_bytes;  // Files are slower.
  return listing;
}

void DataUpdate::lay_out(DataReceiver& receiver, const std::string& partial) {
  std::vector<std::string> others = copy_.versions();
  std::erase(others, partial);
  std::vector<fs::path> earlier;
  std::ranges::transform(others, std::back_inserter(earlier),
                         [&](const std::string& name) { return copy_.version(name); });
  while (receiver.lay_out_next(earlier)) {
    throw_if_stopped(stop_);
    report([] { return "is being compared with the copy"; });
  }
  // They have given what they could, and their other files take room.
  for (const std::string& name : others) {
    copy_.remove_version(name);
  }
  if (!others.empty()) {
    copy_.sync();
  }
}

void DataUpdate::require_room(const DataReceiver& receiver) {
  const fs::path folder = mirror_.storage().folder();
  // The last block of a file is half empty, on average.
  const std::int64_t bytes = receiver.bytes_left() + (receiver.files_left() * 2048);
  const auto fits = [&] {
    const DiskSpace space = disk_space(folder);
    return bytes == 0 || space.free - bytes >= space.floor;
  };
  // No copy is given up for what would not fit on the empty disk.
  if (!fits() && std::cmp_less(bytes, fs::space(folder).capacity)) {
    mirror_.tidy(bytes);
  }
  const auto refuse = [&](const std::string& needed, const std::string& spare) {
    throw std::system_error(
        std::make_error_code(std::errc::no_space_on_device),
        std::format("it needs room for {} more, and {} has {} to spare in {}; free some, or give "
                    "the worker a folder on a larger disk",
                    needed, host_name(), spare, folder.string()));
  };
  if (const DiskSpace space = disk_space(folder); !fits()) {
    refuse(format_size(bytes), format_size(std::max<std::int64_t>(space.free - space.floor, 0)));
  }
  if (struct statvfs disk{}; ::statvfs(folder.c_str(), &disk) == 0 && disk.f_files > 0 &&
                             std::cmp_less(disk.f_favail, receiver.files_left())) {
    refuse(std::format("{} files", receiver.files_left()), std::to_string(disk.f_favail));
  }
}

protocol::DataSent DataUpdate::ask(const protocol::Message& request,
                                   const std::function<void(std::string_view)>& take) {
  throw_if_stopped(stop_);
  Pipe::Turn turn(mirror_.transfers().pipe(), stop_);
  const Millis began = system_clock().uptime();
  turn.send(request);
  Pipe::Received next = turn.receive();
  for (; take && std::holds_alternative<protocol::Piece>(next.message); next = turn.receive()) {
    take(next.payload);
  }
  auto* sent = std::get_if<protocol::DataSent>(&next.message);
  if (sent == nullptr) {
    throw protocol::PipeError("the queue's answer does not fit the question");
  }
  const Millis took = std::max(system_clock().uptime() - began, data_turn / 4);
  turn_bytes_ =
      std::clamp<std::int64_t>(turn_bytes_ * data_turn / took, protocol::piece_bytes, 256 << 20);
  return std::move(*sent);
}

void DataUpdate::report(const std::function<std::string()>& describe) {
  if (system_clock().uptime() >= reported_at_ + data_report_interval) {
    publish(describe());
  }
}

void DataUpdate::publish(const std::string& news) {
  reported_at_ = system_clock().uptime();
  write_file(copy_.folder() / "progress", news);
  show_(news);
}

}  // namespace jobq::workers
