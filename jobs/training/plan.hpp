#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jobs/ml/data/batches.hpp"
#include "jobs/ml/data/examples.hpp"
#include "jobs/training/checkpoint.hpp"
#include "jobs/training/params.hpp"

namespace jobq::training {

/// What a run does at each step, as a function of its parameters and its progress alone. That is
/// what makes a resumed run the same as an undisturbed one.
class Plan {
 public:
  /// `lone_examples` says whether the model can train on a batch of one, which batch normalisation
  /// cannot. If not, an example that is left over in an epoch is passed over. A batch holds
  /// `batch_size` examples for each of the `ranks`.
  Plan(const Params& params, std::int64_t examples, bool lone_examples, int ranks = 1);

  /// The rows of the training set, in the order in which the epoch takes them.
  [[nodiscard]] std::vector<std::int64_t> order(std::int64_t epoch) const;

  /// The rows of the step that follows the first `offset` of an epoch's `order`.
  [[nodiscard]] ml::Rows batch(ml::Rows order, std::int64_t offset) const;

  /// One rank's rows of a batch, dealt out in turn as by DistributedSampler, but with none repeated
  /// to fill up. Rank 0 always has some.
  [[nodiscard]] std::vector<std::int64_t> share(ml::Rows batch, int rank) const;

  /// One rank's shares of the batches that are left in the epoch.
  [[nodiscard]] ml::Batches batches(const ml::Examples& examples, const Progress& progress,
                                    int rank) const;

  /// Batches of up to `count` random examples as they are, and no more than the run trains on.
  [[nodiscard]] ml::Batches sample(const ml::Examples& examples, std::int64_t count) const;

  /// Of all ranks together, in the step that follows the first `offset` examples of an epoch.
  [[nodiscard]] std::int64_t batch_size(std::int64_t offset) const;

  [[nodiscard]] double learning_rate(std::int64_t epoch) const;
  [[nodiscard]] std::uint64_t step_seed(std::int64_t step, int rank) const;
  [[nodiscard]] std::int64_t steps_left(const Progress& progress) const;

  /// In an epoch, after its first `offset`.
  [[nodiscard]] std::int64_t examples_left(std::int64_t offset) const;
  [[nodiscard]] std::int64_t epoch_size() const { return examples_left(0); }

 private:
  [[nodiscard]] std::int64_t batches_in(std::int64_t examples) const;

  std::int64_t seed_;
  std::vector<std::int64_t> rows_;
  std::int64_t ranks_;
  std::int64_t batch_size_;  ///< Of all ranks together.
  bool lone_examples_;
  std::int64_t epochs_;
  std::optional<std::int64_t> steps_;
  bool shuffle_;
  bool crops_;
  bool flips_;
  double first_rate_;
  double gamma_;
  std::int64_t step_size_;
};

}  // namespace jobq::training
