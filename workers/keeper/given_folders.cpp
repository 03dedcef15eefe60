#include "workers/keeper/given_folders.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <string>
#include <utility>

#include "base/read_only.hpp"

namespace jobq::workers {
namespace {

/// A fan-in may have more inputs than a process may have descriptors. The rest are read-only too,
/// but only until any task that has them ends.
constexpr std::size_t most_locked_folders = 256;

File open_given(const std::string& folder) {
  return File(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

GivenFolders::GivenFolders(const RunOrder& order) : order_(order) {
  for (const std::string& folder : order.read_only) {
    if (locks_.size() < most_locked_folders) {
      ::flock(locks_.emplace_back(open_given(folder)).descriptor(), LOCK_SH);
    }
    make_read_only(folder);
  }
}

GivenFolders::~GivenFolders() {
  locks_.clear();
  const fs::path outputs = fs::path(order_.output).parent_path();
  for (const fs::path folder : order_.read_only) {
    // Any other failure is a file system that cannot lock a folder.
    const File lock = open_given(folder);
    if (::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      continue;
    }
    if (folder.parent_path() == outputs) {
      make_writable(folder);
    } else {
      make_files_read_only(folder);
    }
  }
}

}  // namespace jobq::workers
