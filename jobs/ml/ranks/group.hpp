#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "jobs/ml/ranks/membership.hpp"
#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

/// The ranks of a task, connected by LibTorch's c10d. A group of one connects nothing, and its
/// collectives return at once.
///
/// All ranks must make the same calls in the same order, with tensors of the same size and type.
/// A call throws Error when a rank has died, or keeps this one waiting for longer than `timeout`.
class Group {
 public:
  /// Returns when all ranks have joined.
  Group(const Membership& membership, std::chrono::seconds timeout);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  [[nodiscard]] int rank() const { return membership_.rank; }
  [[nodiscard]] int size() const { return membership_.size; }
  [[nodiscard]] bool leads() const { return rank() == 0; }

  /// From now on tensors on a GPU travel by NCCL, if every rank has that and a GPU of its own.
  /// Otherwise they take Gloo, through main memory. Returns the name of the one that it chose.
  std::string choose_backend(at::Device device);

  /// Leaves the same sum, bit for bit, in every rank's contiguous `tensor`.
  void sum(const at::Tensor& tensor);

  /// Copies rank 0's tensors into the others', as one message.
  void broadcast(const NamedTensors& tensors);

  /// Every rank's text, in their order.
  [[nodiscard]] std::vector<std::string> gather(const std::string& text);

  /// Waits until the others are done too, or gone: closing a connection drops what is on its way.
  void leave();

 private:
  class Backends;

  Membership membership_;
  std::unique_ptr<Backends> backends_;
};

}  // namespace jobq::ml
