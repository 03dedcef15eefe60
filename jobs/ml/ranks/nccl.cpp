#include "jobs/ml/ranks/nccl.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

namespace jobq::ml {

bool is_nccl_as_compiled() {
  // A LibTorch that has NCCL linked in statically hides it, and is the one compiled against.
  auto* const ask = reinterpret_cast<int (*)(int*)>(::dlsym(RTLD_DEFAULT, "ncclGetVersion"));
  int version = 0;
  return ask == nullptr || (ask(&version) == 0 && version / 100 == NCCL_VERSION_CODE / 100);
}

c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                            const Membership& membership,
                                            std::chrono::seconds timeout) {
  // Otherwise wait() only queues the work, and a lost rank makes a watchdog abort this process.
  ::setenv("TORCH_NCCL_BLOCKING_WAIT", "1", /*replace=*/1);
  auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(
      c10::make_intrusive<c10d::PrefixStore>("nccl", store), membership.rank, membership.size,
      options);
}

}  // namespace jobq::ml
