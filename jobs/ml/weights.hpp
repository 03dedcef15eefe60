#pragma once

#include <filesystem>
#include <string_view>

#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

/// Writes a file that Python's torch.load(weights_only=True) reads as a state dict. The same
/// tensors always give the same bytes. Throws std::system_error.
void write_weights(const NamedTensors& tensors, const std::filesystem::path& file);

/// Reads a torch.save or safetensors file onto the CPU, running nothing from it. Throws Error.
NamedTensors read_weights(const std::filesystem::path& file);

/// Copies the file's tensors into `targets`, converting types and devices. Names may have the
/// prefixes that DistributedDataParallel and torch.compile add. If names or shapes differ, it
/// changes nothing and throws an Error that lists them. Names that start with `skipped`, unless
/// that is empty, are left out on both sides.
void load_weights(const NamedTensors& targets, const std::filesystem::path& file,
                  std::string_view skipped = {});

/// What load_weights would copy into `targets`, in the file's own types and layouts.
NamedTensors read_weights_for(NamedTensors targets, const std::filesystem::path& file,
                              std::string_view skipped = {});

}  // namespace jobq::ml
