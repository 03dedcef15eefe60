#include "provisioners/bootstrap/libtorch.hpp"

#include <algorithm>
#include <system_error>
#include <vector>

#include "base/capture.hpp"
#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "provisioners/bootstrap/elf.hpp"
#include "provisioners/bootstrap/libraries.hpp"

namespace jobq::provisioners {
namespace {

/// CUDA's libraries open one another as they run, so no list of the loader's would be complete.
std::vector<fs::path> all_libraries_of(const fs::path& torch) {
  std::vector<fs::path> libraries;
  for (const fs::path& folder : {torch / "lib", torch.parent_path() / "nvidia"}) {
    std::error_code absent;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder, absent)) {
      const std::string name = file.path().filename();
      if (file.is_regular_file() && name.find(".so") != std::string::npos &&
          name != "libtorch_python.so") {
        libraries.push_back(file);
      }
    }
  }
  return libraries;
}

std::vector<fs::path> cpu_libraries_of(const fs::path& torch) {
  std::vector<fs::path> libraries{torch / "lib/libtorch_cpu.so"};
  for (const auto& [name, path] :
       ask_loader(read_linkage(bin_folder() / "jq-job").loader, libraries.front())) {
    libraries.push_back(path.lexically_normal());
  }
  return libraries;
}

}  // namespace

fs::path libtorch_script() {
  return share_folder() / "libtorch.sh";
}

bool loads_pinned_libtorch() {
  // The manual shows how to copy a jq-job of one's own over the installed one.
  return fs::exists(libtorch_script()) && fs::exists(bin_folder() / "jq-job") &&
         std::ranges::count(read_linkage(bin_folder() / "jq-job").needed, "libtorch_cpu.so") == 0;
}

std::map<std::string, fs::path> libtorch_files(const std::string& build) {
  const Captured found = capture({"sh", libtorch_script(), "fetch", build}, std::chrono::hours(24));
  if (!found.succeeded) {
    throw UserError("this host has no LibTorch to send: " + std::string(trim(found.output)));
  }
  const fs::path torch = fs::canonical(trim(found.output));
  std::map<std::string, fs::path> files;
  for (const fs::path& path : build == "cpu" ? cpu_libraries_of(torch) : all_libraries_of(torch)) {
    const fs::path name = path.lexically_relative(torch);
    if (name.native().starts_with("lib/") || name.native().starts_with("../nvidia/")) {
      files.emplace(("torch" / name).lexically_normal(), path);
    }
  }
  return files;
}

}  // namespace jobq::provisioners
