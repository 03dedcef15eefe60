#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace jobq {

using Labels = std::map<std::string, std::string>;

inline constexpr std::string_view default_pool = "default";

/// GPUs are counted in thousandths, so that shares add up exactly.
inline constexpr int whole_gpu = 1000;

/// What a task asks of a worker, for each of its ranks.
struct Needs {
  /// Empty in a TaskSpec: the parent's pool for a child, else the default one.
  std::string pool;
  int cpus = 1;
  /// Bytes. Zero is neither counted nor limited.
  std::int64_t memory = 0;
  /// A share of one device below `whole_gpu`, else a multiple of it.
  int gpu_millis = 0;
  std::string gpu_type;
  Labels labels;
  std::set<std::string> volumes;
  /// From `--ranks`. Zero is one process too, but without torchrun's variables.
  int ranks = 0;
  /// The registered job, if it needs a GPU. Only the queue fills it in.
  std::string job;

  bool operator==(const Needs&) const = default;

  /// A light task only makes decisions. It takes no room, and gets no files.
  [[nodiscard]] bool is_light() const { return cpus == 0; }
  [[nodiscard]] int processes() const { return ranks > 0 ? ranks : 1; }
  [[nodiscard]] int devices() const { return (gpu_millis + whole_gpu - 1) / whole_gpu; }
  [[nodiscard]] int millis_per_device() const {
    return gpu_millis < whole_gpu ? gpu_millis : whole_gpu;
  }
};

struct Gpu {
  /// As CUDA_VISIBLE_DEVICES takes it.
  std::string id;
  /// Such as "NVIDIA GeForce RTX 4090"; empty when unknown.
  std::string model;
  /// The registered jobs that have found that they cannot use it.
  std::set<std::string> unfit_for;

  bool operator==(const Gpu&) const = default;
};

/// What a worker offers when nothing runs on it.
struct Capacity {
  std::string pool{default_pool};
  int cpus = 1;
  std::int64_t memory = 0;
  std::vector<Gpu> gpus;
  Labels labels;
  std::set<std::string> volumes;
  /// Those of any pool. A worker that a pool has started takes none. Only the queue fills it in.
  bool takes_light_tasks = false;
};

/// Whether `type` spells a run of whole words of `model`, whatever the case and punctuation:
/// "4090" and "rtx4090" match "NVIDIA GeForce RTX 4090", but "A10" does not match "NVIDIA A100".
bool gpu_type_matches(std::string_view type, std::string_view model);

/// Whether it is of the right type, and the task's job has not found it unfit.
bool suits(const Gpu& gpu, const Needs& needs);

/// In the order in which they are checked.
enum class Resource : std::uint8_t { pool, label, volume, gpu_type, gpus, cpus, memory };

/// The first reason why a worker could never run a task; nullopt if it could.
std::optional<Resource> first_shortfall(const Needs& needs, const Capacity& capacity);

inline bool could_ever_fit(const Needs& needs, const Capacity& capacity) {
  return !first_shortfall(needs, capacity);
}

}  // namespace jobq
