#include "workers/keeper/shared_memory.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <sstream>
#include <utility>
#include <vector>

#include "base/processes.hpp"
#include "base/text.hpp"

namespace jobq::workers {
namespace {

constexpr const char* shared_memory_folder = "/dev/shm/";

/// By inode, since a semaphore is mapped under another name than it ends up with.
std::map<ino_t, std::string> list_shared_memory() {
  std::map<ino_t, std::string> objects;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(shared_memory_folder), ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (entry->d_type == DT_REG) {
      objects[entry->d_ino] = shared_memory_folder + std::string(std::data(entry->d_name));
    }
  }
  return objects;
}

std::set<ino_t> shared_memory_mapped_by(const std::vector<int>& pids) {
  std::set<ino_t> inodes;
  for (const int pid : pids) {
    for (const std::string& line : split(read_process_file(pid, "maps"), '\n')) {
      if (line.find(shared_memory_folder) != std::string::npos) {
        std::string passed;
        ino_t inode = 0;
        std::istringstream(line) >> passed >> passed >> passed >> passed >> inode;
        inodes.insert(inode);
      }
    }
  }
  return inodes;
}

}  // namespace

SharedMemory::SharedMemory() : before_(list_shared_memory()) {}

void SharedMemory::look(bool is_last_chance) {
  constexpr int most_looks = 5;
  std::map<ino_t, int> looks;
  bool is_due = false;
  for (const auto& [inode, path] : list_shared_memory()) {
    if (!before_.contains(inode) && !own_.contains(inode)) {
      looks[inode] = std::min(looks_[inode], most_looks) + 1;
      is_due = is_due || is_last_chance || looks[inode] <= most_looks;
    }
  }
  looks_ = std::move(looks);
  if (!is_due) {
    return;
  }
  for (const ino_t inode : shared_memory_mapped_by(descendants_of({::getpid()}, all_processes()))) {
    if (looks_.contains(inode)) {
      own_.insert(inode);
    }
  }
}

void SharedMemory::remove() const {
  if (own_.empty()) {
    return;
  }
  std::vector<int> pids;
  std::ranges::transform(all_processes(), std::back_inserter(pids), &ProcessStatus::pid);
  const std::set<ino_t> in_use = shared_memory_mapped_by(pids);
  for (const auto& [inode, path] : list_shared_memory()) {
    if (own_.contains(inode) && !in_use.contains(inode)) {
      ::unlink(path.c_str());
    }
  }
}

}  // namespace jobq::workers
