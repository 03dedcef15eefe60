#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include <c10/core/Device.h>

namespace jobq::ml {

/// Sets this process up for what the task was allotted, and returns the device to compute on: this
/// rank's first GPU if this build has CUDA, else the CPU. Call it before any tensor work.
c10::Device start_runtime();

/// "the CPU with 2 threads"
std::string describe(c10::Device device);

/// Seeds the generators of all devices.
void seed_generators(std::uint64_t seed);

/// Runs `work` under LibTorch's profiler, and saves a Chrome trace.
void profile(const std::filesystem::path& trace, const std::function<void()>& work);

}  // namespace jobq::ml
