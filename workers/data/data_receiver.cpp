#include "workers/data/data_receiver.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <utility>

#include "base/errors.hpp"
#include "queue/protocol/checksum.hpp"
#include "queue/protocol/data_walk.hpp"

namespace jobq::workers {
namespace {

/// A smaller file is written in its place, and begun again after a cut.
constexpr std::int64_t large_data_file = 1 << 20;

std::chrono::seconds whole_seconds(std::int64_t time_ns) {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(time_ns));
}

bool is_copy_of(const struct stat& status, const protocol::TreeEntry& entry) {
  // Lustre keeps only the seconds, and some file systems make every file executable.
  const bool has_its_time = protocol::modified_ns(status) == entry.modified_ns ||
                            (status.st_mtim.tv_nsec == 0 &&
                             status.st_mtim.tv_sec == whole_seconds(entry.modified_ns).count());
  return S_ISREG(status.st_mode) && status.st_size == entry.size && has_its_time &&
         ((entry.mode & S_IXUSR) == 0 || (status.st_mode & S_IXUSR) != 0);
}

}  // namespace

DataReceiver::DataReceiver(const File& listing, fs::path target, fs::path parts)
    : target_(std::move(target)),
      parts_(std::move(parts)),
      to_lay_out_(listing),
      to_ask_for_(listing) {
  fs::create_directories(target_);
  fs::create_directories(parts_);
}

bool DataReceiver::lay_out_next(const std::vector<fs::path>& earlier) {
  const std::optional<protocol::TreeEntry> entry = to_lay_out_.next();
  if (!entry) {
    return false;
  }
  is_wanted_.push_back(false);
  if (entry->kind == protocol::EntryKind::folder) {
    fs::create_directory(target_ / entry->path);
  } else if (entry->kind == protocol::EntryKind::link) {
    fs::remove(target_ / entry->path);
    fs::create_symlink(entry->link_target, target_ / entry->path);
  } else if (find_file(*entry, earlier)) {
    return true;
  } else if (entry->size == 0) {
    open_file(*entry, 0);
    close_file(*entry);
  } else {
    is_wanted_.back() = true;
    ++files_left_;
    bytes_left_ += entry->size - bytes_here(*entry);
  }
  return true;
}

bool DataReceiver::find_file(const protocol::TreeEntry& entry,
                             const std::vector<fs::path>& earlier) const {
  const std::string path = target_.native() + "/" + entry.path;
  struct stat status{};
  if (::lstat(path.c_str(), &status) == 0) {
    if (is_copy_of(status, entry)) {
      return true;
    }
    fs::remove(path);  // It may be another version's too, so it is not written over.
  }
  return std::ranges::any_of(earlier, [&](const fs::path& folder) {
    const std::string known = folder.native() + "/" + entry.path;
    return ::lstat(known.c_str(), &status) == 0 && is_copy_of(status, entry) &&
           ::link(known.c_str(), path.c_str()) == 0;
  });
}

fs::path DataReceiver::growing(const protocol::TreeEntry& entry) const {
  if (entry.size < large_data_file) {
    return target_.native() + "/" + entry.path;
  }
  return parts_ / std::format("{:016x}-{}-{}", protocol::Checksum().add(entry.path).result(),
                              entry.size, entry.modified_ns);
}

// The last byte always comes again, as it is its arrival that ends the file.
std::int64_t DataReceiver::bytes_here(const protocol::TreeEntry& entry) const {
  struct stat status{};
  const bool has_part =
      entry.size >= large_data_file && ::lstat(growing(entry).c_str(), &status) == 0;
  return has_part ? std::min<std::int64_t>(status.st_size, entry.size - 1) : 0;
}

bool DataReceiver::queue_another() {
  while (std::optional<protocol::TreeEntry> entry = to_ask_for_.next()) {
    if (is_wanted_.at(static_cast<std::size_t>(to_ask_for_.index()))) {
      const std::int64_t received = bytes_here(*entry);
      queued_.push_back(
          {.index = to_ask_for_.index(), .entry = std::move(*entry), .received = received});
      return true;
    }
  }
  return false;
}

protocol::SendData DataReceiver::next_request(std::int64_t bytes) {
  constexpr std::int64_t least_weight = 4 << 10;
  protocol::SendData request{.bytes = bytes};
  for (std::size_t at = 0; bytes > 0 && (at < queued_.size() || queue_another()); ++at) {
    const Wanted& wanted = queued_[at];
    if (at == 0) {
      request.offset = wanted.received;
    } else if (wanted.received > 0) {
      break;
    }
    request.entries.push_back(wanted.index);
    bytes -= std::max(wanted.entry.size - wanted.received, least_weight);
  }
  return request;
}

void DataReceiver::take(std::string_view bytes) {
  while (!bytes.empty()) {
    if (queued_.empty()) {
      throw UserError("a file came that was not asked for");
    }
    Wanted& wanted = queued_.front();
    if (!file_) {
      open_file(wanted.entry, wanted.received);
    }
    const std::string_view own =
        bytes.substr(0, static_cast<std::size_t>(wanted.entry.size - wanted.received));
    file_.write(own);
    bytes.remove_prefix(own.size());
    wanted.received += std::ssize(own);
    bytes_left_ -= std::ssize(own);
    if (wanted.received == wanted.entry.size) {
      close_file(wanted.entry);
      queued_.pop_front();
      --files_left_;
    }
  }
}

void DataReceiver::open_file(const protocol::TreeEntry& entry, std::int64_t received) {
  const fs::path path = growing(entry);
  if (entry.size < large_data_file) {
    file_ = File::open(path, O_WRONLY | O_CREAT | O_EXCL, static_cast<mode_t>(entry.mode) & 0555U);
    return;
  }
  file_ = File::open(path, O_WRONLY | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);
  fs::resize_file(path, static_cast<std::uintmax_t>(received));
}

// It is the time that marks a file as whole.
void DataReceiver::close_file(const protocol::TreeEntry& entry) {
  const File file = std::exchange(file_, File());
  if (entry.size >= large_data_file) {
    fs::rename(growing(entry), target_ / entry.path);
    ::fchmod(file.descriptor(), static_cast<mode_t>(entry.mode) & 0555U);
  }
  const std::chrono::seconds seconds = whole_seconds(entry.modified_ns);
  const std::array times{
      timespec{.tv_nsec = UTIME_OMIT},
      timespec{.tv_sec = seconds.count(),
               .tv_nsec = (std::chrono::nanoseconds(entry.modified_ns) - seconds).count()}};
  ::futimens(file.descriptor(), times.data());
}

}  // namespace jobq::workers
