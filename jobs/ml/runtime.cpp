#include "jobs/ml/runtime.hpp"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <set>

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/ones.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/kernels/simd.hpp"
#include "jobs/ml/ranks/membership.hpp"

namespace jobq::ml {
namespace {

/// It runs a kernel, since a driver that answers may still have none for its card.
c10::Device start_gpu() {
  if (!at::Context::hasCUDART()) {
    throw GpuFault("the LibTorch that jq-job has found was built without CUDA");
  }
  try {
    at::globalContext().lazyInitDevice(c10::kCUDA);
    const c10::impl::VirtualGuardImpl cuda(c10::kCUDA);
    const int index = read_membership().gpu_among(cuda.deviceCount());
    const c10::Device gpu(c10::kCUDA, static_cast<c10::DeviceIndex>(index));
    cuda.setDevice(gpu);  // Or every rank would also take memory on the first.
    at::ones({2}, gpu).sum().item<float>();
    return gpu;
  } catch (const c10::Error& error) {
    // These pass when another program ends, so they must not rule the device out.
    const std::string cause = first_line_of(error);
    if (cause.find("out of memory") != std::string::npos ||
        cause.find("busy or unavailable") != std::string::npos) {
      throw;
    }
    throw GpuFault(cause);
  }
}

}  // namespace

c10::Device start_runtime() {
  // By default glibc hands each step's activations back to the kernel, only to fault them in again.
  mallopt(M_MMAP_THRESHOLD, 32 * 1024 * 1024);  // The most that it accepts.
  mallopt(M_TRIM_THRESHOLD, 1024 * 1024 * 1024);

  // Set outright, or LibTorch would prefer MKL_NUM_THREADS.
  const std::string allotted = value_of(current_environment(), "OMP_NUM_THREADS");
  int threads = 0;
  std::from_chars(allotted.data(), allotted.data() + allotted.size(), threads);
  if (threads == 1) {
    // Or LLVM's OpenMP would search for a tool, and visit each CPU in turn, waiting at the busy
    // ones.
    ::setenv("OMP_TOOL", "disabled", /*replace=*/0);
    ::setenv("KMP_TOPOLOGY_METHOD", "flat", /*replace=*/0);
  }
  if (threads > 0) {
    at::set_num_threads(threads);
  }

  return is_gpu_allotted() || at::hasCUDA() ? start_gpu() : c10::kCPU;
}

void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

bool has_fast_bfloat16(c10::Device device) {
  return device.is_cuda() ? at::detail::getCUDAHooks().supportsBFloat16ConvolutionWithCuDNNv8()
                          : kernels::cpu_has_bfloat16();
}

bool is_fault_of_card(const c10::Error& error) {
  // cudaGetErrorString's words, as LibTorch before 2.8 passes on no code.
  constexpr std::array causes = {"uncorrectable ECC error", "uncorrectable NVLink error",
                                 "no kernel image is available"};
  return std::ranges::any_of(
      causes, [&](const char* cause) { return error.msg().find(cause) != std::string::npos; });
}

std::string first_line_of(const c10::Error& error) {
  return first_line(error.msg()).substr(0, 1000);
}

std::string describe(c10::Device device) {
  const int threads = at::get_num_threads();
  return device.is_cuda() ? concat("the GPU ", device)
                          : concat("the CPU with ", threads, threads == 1 ? " thread" : " threads");
}

void seed_generators(std::uint64_t seed) {
  at::manual_seed(seed);
}

void profile(const std::filesystem::path& trace, const std::function<void()>& work) {
  using torch::profiler::impl::ActivityType;
  const torch::profiler::impl::ProfilerConfig config(torch::profiler::impl::ProfilerState::KINETO,
                                                     /*report_input_shapes=*/true);
  std::set activities = {ActivityType::CPU};
  if (at::hasCUDA()) {
    activities.insert(ActivityType::CUDA);
  }
  torch::autograd::profiler::prepareProfiler(config, activities);
  torch::autograd::profiler::enableProfiler(config, activities);
  try {
    work();
  } catch (...) {
    torch::autograd::profiler::disableProfiler();
    throw;
  }
  torch::autograd::profiler::disableProfiler()->save(trace);
}

}  // namespace jobq::ml
