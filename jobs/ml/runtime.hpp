#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include <c10/core/Device.h>
#include <c10/util/Exception.h>

namespace jobq::ml {

/// Sets this process up for what the task was allotted, and returns the device to compute on: this
/// rank's first GPU, or the CPU if it has none. Call it before any tensor work. Throws GpuFault if
/// a GPU was allotted and cannot be used.
c10::Device start_runtime();

/// From now on no freed block goes back to the kernel, however large, so steps cause no page
/// faults. Loading data frees much that is never needed again, so call it after that.
void keep_freed_memory();

/// Below compute capability 8.0, a GPU's convolutions in bfloat16 bypass cuDNN.
bool has_fast_bfloat16(c10::Device device);

/// Whether an error in the midst of the work is the card's, and not the model's.
bool is_fault_of_card(const c10::Error& error);

std::string first_line_of(const c10::Error& error);

/// "the CPU with 2 threads"
std::string describe(c10::Device device);

/// Seeds the generators of all devices.
void seed_generators(std::uint64_t seed);

/// Runs `work` under LibTorch's profiler, and saves a Chrome trace.
void profile(const std::filesystem::path& trace, const std::function<void()>& work);

}  // namespace jobq::ml
