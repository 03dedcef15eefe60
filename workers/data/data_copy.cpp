#include "workers/data/data_copy.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <format>
#include <sstream>
#include <utility>

#include "base/processes.hpp"
#include "queue/protocol/checksum.hpp"

namespace jobq::workers {
namespace {

/// The beginning of time for what is missing.
std::pair<time_t, std::int64_t> time_of_file(const fs::path& path, timespec stat::* kind) {
  struct stat status{};
  ::lstat(path.c_str(), &status);
  return {(status.*kind).tv_sec, (status.*kind).tv_nsec};
}

void remove_changed_since(const fs::path& folder, const fs::path& mark) {
  const auto since = time_of_file(mark, &stat::st_mtim);
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, missing)) {
    if ((entry.is_symlink() || !entry.is_directory()) &&
        time_of_file(entry, &stat::st_ctim) >= since) {
      fs::remove(entry);
    }
  }
}

}  // namespace

std::string DataCopy::path_of(const std::string& source) {
  return std::format("{}/{:016x}", all, protocol::Checksum().add(source).result());
}

std::optional<DataCopy::Current> DataCopy::current() const {
  Current current;
  std::istringstream record(read_file(folder() / "current").value_or(""));
  record >> current.version >> current.source_digest >> current.own_digest >> current.check;
  return record ? std::optional(current) : std::nullopt;
}

// It needs no sync: without it, the next update finds all the files in the version that it named.
void DataCopy::set_current(const Current& current) const {
  write_file(folder() / "next", std::format("{} {} {} {}\n", current.version, current.source_digest,
                                            current.own_digest, current.check));
  fs::rename(folder() / "next", folder() / "current");
}

std::string DataCopy::path_of_version(const std::string& name) const {
  return path_ + "/versions/" + name;
}

fs::path DataCopy::version(const std::string& name) const {
  return mirror_.storage().resolve(path_of_version(name));
}

std::vector<std::string> DataCopy::versions() const {
  std::vector<std::string> names;
  std::error_code none;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder() / "versions", none)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

void DataCopy::remove_version(const std::string& name) const {
  const PathLocks locks = mirror_.new_locks();
  if (locks.try_take(path_of_version(name), PathLocks::Right::use, PathLocks::Kind::alone)) {
    remove_tree(version(name));
  }
}

void DataCopy::remove_old_versions() const {
  const PathLocks locks = mirror_.new_locks();
  if (versions().size() < 2 ||
      !locks.try_take(path_, PathLocks::Right::transfer, PathLocks::Kind::alone)) {
    return;
  }
  const std::optional<Current> latest = current();
  for (const std::string& name : versions()) {
    if (latest && name != latest->version && !name.ends_with(partial_suffix)) {
      remove_version(name);
    }
  }
}

// The mark names the boot, and was written before the sync began.
void DataCopy::sync() const {
  const fs::path mark = folder() / "synced";
  const fs::path next = folder() / "syncing";
  write_file(next, own_identity().boot_id);
  if (::syncfs(File::open(next, O_RDONLY).descriptor()) != 0) {
    throw_errno("sync", folder());
  }
  fs::rename(next, mark);
}

void DataCopy::discard_unsynced() const {
  const fs::path mark = folder() / "synced";
  if (read_file(mark) == own_identity().boot_id) {
    return;
  }
  const std::vector<std::string> names = versions();
  for (const std::string& name : names) {
    if (name.ends_with(partial_suffix)) {
      remove_changed_since(version(name), mark);
    }
  }
  remove_changed_since(parts(), mark);
  if (names.empty()) {
    write_file(mark, own_identity().boot_id);
  } else {
    sync();
  }
}

}  // namespace jobq::workers
