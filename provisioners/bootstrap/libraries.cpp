#include "provisioners/bootstrap/libraries.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/capture.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "provisioners/bootstrap/elf.hpp"

namespace jobq::provisioners {
namespace {

using Libraries = std::map<std::string, fs::path>;

bool is_hosts_own(std::string_view name) {
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"ld-linux", "ld64.so", "libanl.so", "libc.so", "libdl.so", "libm.so", "libmvec.so",
       "libpthread.so", "libresolv.so", "librt.so", "libutil.so", "libcuda.so", "libnvidia-"});
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

fs::path locate(const fs::path& name, const Libraries& loaded) {
  if (const auto found = loaded.find(name); found != loaded.end()) {
    return found->second;
  }
  // The loader lists a file once, under the first of its names.
  for (const auto& [other, path] : loaded) {
    if (path.is_absolute() && fs::exists(path.parent_path() / name)) {
      return path.parent_path() / name;
    }
  }
  throw UserError("cannot find the library " + quote(name.string()) +
                  "; build or install jobq again");
}

void add_needed(const Linkage& linkage, const Libraries& loaded, Libraries& libraries) {
  for (const fs::path name : linkage.needed) {
    if (!is_hosts_own(name.filename().native()) && !libraries.contains(name.filename())) {
      const fs::path path = locate(name, loaded);
      libraries.emplace(name.filename(), path);
      add_needed(read_linkage(path), loaded, libraries);
    }
  }
}

/// MKL opens the kernels for the processor at hand by itself. It falls back on `def`.
void add_mkl_kernels(Libraries& libraries) {
  const auto core = std::ranges::find_if(
      libraries, [](const auto& library) { return library.first.starts_with("libmkl_core."); });
  if (core == libraries.end()) {
    return;
  }
  const std::string suffix = core->first.substr(core->first.find('.'));
  for (const char* kernels :
       {"def", "avx2", "avx512", "vml_def", "vml_cmpt", "vml_avx2", "vml_avx512"}) {
    const std::string name = std::string("libmkl_") + kernels + suffix;
    if (const fs::path path = core->second.parent_path() / name; fs::exists(path)) {
      libraries.emplace(name, path);
    }
  }
}

/// cuDNN opens its parts by name, and LibTorch does so with NVRTC and its own linear algebra.
void add_cuda_parts(const Libraries& loaded, Libraries& libraries) {
  if (!libraries.contains("libtorch_cuda.so")) {
    return;
  }
  constexpr auto parts =
      std::to_array<std::string_view>({"libcaffe2_nvrtc.so", "libcudnn_", "libcusolver.so",
                                       "libnvJitLink.so", "libnvrtc", "libtorch_cuda_linalg.so"});
  std::set<fs::path> folders;
  for (const auto& [name, path] : libraries) {
    if (name.starts_with("libcu") || name.starts_with("libtorch_cuda.")) {
      folders.insert(path.parent_path());
    }
  }
  for (const fs::path& folder : folders) {
    for (const fs::path& path : fs::directory_iterator(folder)) {
      const std::string name = path.filename();
      if (name.find(".so") != std::string::npos &&
          std::ranges::any_of(parts, [&](auto part) { return name.starts_with(part); }) &&
          libraries.emplace(name, path).second) {
        add_needed(read_linkage(path), loaded, libraries);
      }
    }
  }
}

}  // namespace

Libraries ask_loader(const std::string& loader, const fs::path& program) {
  const Captured listed = capture({loader, "--list", program}, std::chrono::minutes(1));
  if (!listed.succeeded) {
    throw UserError("cannot find the libraries of " + quote(program.string()) + ": " +
                    listed.complaint);
  }
  Libraries loaded;
  // Its entries read "\tNAME => PATH (0xADDRESS)\n", and a path may hold line breaks.
  for (std::string_view rest = listed.output; rest.find(" (0x") != std::string_view::npos;) {
    const std::size_t address = rest.find(" (0x");
    const std::string_view entry = trim(rest.substr(0, address));
    rest.remove_prefix(std::min(rest.find('\n', address), rest.size()));
    const std::size_t arrow = entry.find(" => ");
    loaded.emplace(entry.substr(0, arrow),
                   arrow == std::string_view::npos ? entry : entry.substr(arrow + 4));
  }
  return loaded;
}

Libraries libraries_of(std::span<const fs::path> programs) {
  Libraries libraries;
  for (const fs::path& program : programs) {
    const Linkage linkage = read_linkage(program);
    if (!linkage.loader.empty()) {
      const Libraries loaded = ask_loader(linkage.loader, program);
      add_needed(linkage, loaded, libraries);
      add_cuda_parts(loaded, libraries);
    }
  }
  add_mkl_kernels(libraries);
  return libraries;
}

}  // namespace jobq::provisioners
