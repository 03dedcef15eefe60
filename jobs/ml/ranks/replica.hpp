#pragma once

#include <cstdint>
#include <vector>

#include "jobs/ml/learner.hpp"
#include "jobs/ml/ranks/group.hpp"

namespace jobq::ml {

/// One rank's copy of a model, kept equal to the others' as DistributedDataParallel keeps it.
/// Alone, it adds nothing to the Learner's work.
class Replica {
 public:
  struct Outcome {
    at::Tensor loss;    ///< The mean over the whole batch, as the Learner gives it.
    bool stop = false;  ///< Whether any rank wants to.
  };

  /// Both must outlive it, and the parameters must have the layout that Optimizer leaves them in.
  Replica(const Learner& learner, Group& group);

  /// Runs the model on `part`, this rank's share of a batch of `batch_size`, which may be empty.
  /// Then every rank has the gradients of the whole batch's mean loss, and rank 0's buffers.
  /// `wants_stop` is asked as late as it can be, and its answer travels with the gradients.
  [[nodiscard]] Outcome backpropagate(const Examples& part, std::int64_t batch_size,
                                      bool (*wants_stop)());

 private:
  struct Slot {
    at::Tensor parameter;
    at::Tensor gradient;  ///< A view of a bucket.
  };

  const Learner& learner_;
  Group& group_;
  std::vector<at::Tensor> buckets_;
  std::vector<Slot> slots_;
  at::Tensor notes_;  ///< The end of the last bucket: loss, stop, and whether each slot was used.
};

}  // namespace jobq::ml
