#pragma once

#include <cstdint>
#include <string>

namespace jobq::ml {

/// This process's place among the ranks of its task.
struct Membership {
  int rank = 0;
  int size = 1;
  int local_rank = 0;  ///< Among the ranks on this host.
  int local_size = 1;
  std::string master;  ///< The name or address of rank 0's host.
  std::uint16_t port = 0;

  /// Which of the host's `gpus` this rank computes on: the first of its equal share.
  [[nodiscard]] int gpu_among(int gpus) const { return local_rank * gpus / local_size; }
};

/// From torchrun's variables; a process without WORLD_SIZE is alone. Throws Error.
Membership read_membership();

bool is_gpu_allotted();

}  // namespace jobq::ml
