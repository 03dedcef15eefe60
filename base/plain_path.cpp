#include "base/plain_path.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <format>
#include <tuple>

#include <boost/hash2/sha2.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

File open_folder_of_links(const fs::path& path) {
  ::mkdir(path.c_str(), S_IRWXU);
  File folder = File::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (struct stat status{}; ::fstat(folder.descriptor(), &status) != 0 ||
                            status.st_uid != ::geteuid() || (status.st_mode & 022) != 0) {
    throw UserError("another user can write to " + quote(path.string()) + "; have it removed");
  }
  std::ignore = folder.try_lock(LOCK_SH);  // systemd-tmpfiles spares a folder that is locked.
  return folder;
}

fs::path link_to(const fs::path& folder) {
  const fs::path links = std::format("/tmp/jobq-{}", ::geteuid());
  static const File held = open_folder_of_links(links);
  boost::hash2::sha2_256 hash;
  hash.update(folder.c_str(), folder.native().size());
  const std::string name = to_string(hash.result()).substr(0, 16);
  if (::symlinkat(folder.c_str(), held.descriptor(), name.c_str()) != 0 && errno != EEXIST) {
    throw_errno("create", links / name);
  }
  return links / name;
}

}  // namespace

fs::path path_for_text(const fs::path& folder) {
  return is_utf8(folder.native()) ? folder : link_to(folder);
}

fs::path path_for_list(const fs::path& folder) {
  return folder.native().find(':') == std::string::npos ? path_for_text(folder) : link_to(folder);
}

}  // namespace jobq
