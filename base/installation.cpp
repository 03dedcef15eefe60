#include "base/installation.hpp"

namespace jobq {

fs::path bin_folder() {
  static const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  return folder;
}

fs::path share_folder() {
  return bin_folder().parent_path() / "share/jobq";
}

std::string_view jobq_version() {
  return JOBQ_VERSION;
}

}  // namespace jobq
