#include "workers/run/spool.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <system_error>

#include "base/installation.hpp"
#include "base/processes.hpp"
#include "workers/keeper/orders.hpp"

namespace jobq::workers {
namespace {

// A file and not the folder, since NFS locks only what is open for writing.
File try_lock(const fs::path& folder) {
  fs::create_directories(folder);
  File lock = File::open(folder / "lock", O_RDWR | O_CREAT);
  return lock.try_lock(LOCK_EX) ? std::move(lock) : File();
}

std::string inode_of(const File& file) {
  struct stat status{};
  ::fstat(file.descriptor(), &status);
  return std::to_string(status.st_ino);
}

fs::path unfinished_spool(const fs::path& spools, WorkerId worker) {
  return spools / ("new-" + std::to_string(worker));
}

}  // namespace

Spool::Spool(fs::path folder, File lock)
    : folder_(std::move(folder)), lock_(std::move(lock)), marker_(lock_.read_rest()) {
  if (marker_.empty()) {
    marker_ = random_name() + "/";
  }
}

Spool Spool::create(const fs::path& spools, WorkerId worker) {
  // Locked before it has its name, or another worker could take it for an abandoned one.
  const fs::path aside = unfinished_spool(spools, worker);
  remove_tree(aside);  // An earlier try may have met a full disk.
  Spool spool(aside, try_lock(aside));
  spool.lock_.write(spool.marker_);
  write_file(aside / "inode", inode_of(spool.lock_));
  write_file(aside / "boot-id", own_identity().boot_id);
  write_file(spool.no_inputs(), "[]\n");
  write_file(spool.plain_exit_record(), encode(plain_exit()));
  fs::create_directory(spool.bin());
  for (const char* name : {"jq", "jobq"}) {
    fs::create_symlink(bin_folder() / "jobq", spool.bin() / name);
  }
  fs::create_symlink(bin_folder() / "jq-uv", spool.bin() / "uv");

  spool.folder_ = spools / std::to_string(worker);
  remove_tree(spool.folder_);  // Left by an earlier queue of the same name.
  fs::rename(aside, spool.folder_);
  return spool;
}

bool Spool::is_whole() const {
  std::error_code unreachable;  // A disk that does not answer says nothing.
  return fs::exists(no_inputs(), unreachable) || unreachable;
}

std::optional<Spool> Spool::take_over(const fs::path& spools, WorkerId worker) {
  const fs::path folder = spools / std::to_string(worker);
  File lock = try_lock(folder);
  if (!lock) {
    return std::nullopt;
  }
  remove_tree(unfinished_spool(spools, worker));  // It may have died as it started.
  Spool spool(folder, std::move(lock));
  // In a copy of the queue's folder, the marker is that of tasks that the original still runs.
  if (const auto inode = read_file(folder / "inode"); inode && *inode != inode_of(spool.lock_)) {
    spool.marker_ = random_name() + "/";
  }
  return spool;
}

std::set<WorkerId> Spool::owners(const fs::path& spools) {
  std::set<WorkerId> workers;
  for (const fs::directory_entry& entry : fs::directory_iterator(spools)) {
    const std::string name = entry.path().filename().string();
    WorkerId worker = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), worker).ec == std::errc()) {
      workers.insert(worker);
    }
  }
  return workers;
}

void Spool::forget(const RunId& run) const {
  for (const fs::path& path : {events(run), inputs(run), exit_record(run)}) {
    ::unlink(path.c_str());
  }
}

bool Spool::is_from_earlier_boot() const {
  return read_file(folder_ / "boot-id") != own_identity().boot_id;
}

std::string Spool::name_of(const RunId& run) {
  return std::to_string(run.task) + "." + std::to_string(run.attempt) + "." +
         std::to_string(run.rank);
}

}  // namespace jobq::workers
