#pragma once

#include <string>

#include "queue/model/pool.hpp"

namespace jobq::provisioners {

/// What a host needs to run a pool's image.
struct CudaNeeds {
  /// The least that its driver must support, such as "12.8".
  std::string version;
  /// The compute capabilities that PyTorch builds kernels for with that version, times 100.
  int least_capability = 0;
  int most_capability = 0;

  [[nodiscard]] bool allows(int capability) const {
    return capability >= least_capability && capability <= most_capability;
  }
};

/// From `--cuda`, else from the image's name. Who names both an image and a GPU gets that GPU.
CudaNeeds cuda_needs(const Rental& rental, bool names_gpu);

}  // namespace jobq::provisioners
