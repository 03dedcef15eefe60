#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

#include "base/file.hpp"
#include "base/installation.hpp"
#include "base/memory_file.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "jobs/ml/ranks/membership.hpp"
#include "jobs/training/libtorch.hpp"

namespace jobq::training {
namespace {

/// Runs libtorch.sh, and passes on its progress. It prints one line: the folder, or the error.
std::optional<fs::path> ask_script(const std::string& action) {
  const File output = memory_file();
  const Subprocess script({"/bin/sh", share_folder() / "libtorch.sh", action},
                          {.descriptors = {-1, output.descriptor()}});
  const int status = script.wait().status;
  std::string answer = first_line(output.read_at(0, 8192));
  switch (status) {
    case 0:
      return answer;
    case 3:
      throw ml::GpuFault(answer);
    case 4:
      return std::nullopt;
    default:
      throw ml::Error(answer.empty() ? "the search for LibTorch was cut short; try again" : answer);
  }
}

void* load(const fs::path& library, int binding) {
  void* const handle = ::dlopen(library.c_str(), binding | RTLD_GLOBAL);
  if (handle == nullptr) {
    throw ml::Error("cannot load LibTorch (", ::dlerror(),
                    "); install that PyTorch again, or remove it so that jobq fetches its own");
  }
  return handle;
}

/// CUDA's libraries open these by name as they run, and would not look where pip puts them.
void preload_cuda_libraries(const fs::path& torch) {
  std::error_code absent;
  for (const fs::path& package : fs::directory_iterator(torch / "../nvidia", absent)) {
    for (const fs::path& library : fs::directory_iterator(package / "lib", absent)) {
      for (const char* start :
           {"libcublasLt.so", "libnvJitLink.so", "libnvrtc.so", "libnvrtc-builtins.so"}) {
        if (library.filename().native().starts_with(start)) {
          ::dlopen(library.c_str(), RTLD_LAZY);
        }
      }
    }
  }
}

void load_cuda(const fs::path& torch) {
  try {
    load(torch / "lib/libtorch_cuda.so", RTLD_LAZY);
  } catch (const ml::Error& error) {
    throw ml::GpuFault(error.what());
  }
  preload_cuda_libraries(torch);
  // Without it, ranks use Gloo.
  ::dlopen("$ORIGIN/../share/jobq/nccl.so", RTLD_NOW | RTLD_GLOBAL);
}

/// CUDA's libraries take time and memory to load, which a task on the CPU is spared.
bool may_use_gpu() {
  return ml::is_gpu_allotted() || (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr &&
                                   ::dlopen("libcuda.so.1", RTLD_LAZY) != nullptr);
}

}  // namespace

bool has_libtorch() {
  return ask_script("find").has_value();
}

void fetch_libtorch() {
  ask_script("fetch");
}

RunJob& load_jobs() {
  const fs::path torch = ask_script("fetch").value_or("");
  load(torch / "lib/libtorch_cpu.so", RTLD_LAZY);
  if (may_use_gpu() && fs::exists(torch / "lib/libtorch_cuda.so")) {
    load_cuda(torch);
  }
  // Bound now, or each task that is forked from a warm process would look up the same symbols.
  // Not by share_folder(), since the loader would expand a $LIB or the like in that path.
  return *reinterpret_cast<RunJob*>(
      ::dlsym(load("$ORIGIN/../share/jobq/jobs.so", RTLD_NOW), "jobq_run_job"));
}

}  // namespace jobq::training
