#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "jobs/ml/data/dataset.hpp"
#include "jobs/ml/learner.hpp"
#include "jobs/training/params.hpp"

namespace jobq::training {

/// A model with fresh weights and its data, as train and evaluate both need them.
struct Setup {
  ml::Dataset data;
  ml::Learner learner;
  std::string model_name;
  Json record;  ///< The parameters that make this set-up again, with nothing left to defaults.

  /// The loss, and the accuracy if there are classes, on the first `count` test examples.
  /// It asks `give_up` before each batch, and returns null on a yes.
  [[nodiscard]] Json test(std::int64_t count, std::int64_t batch_size,
                          const std::function<bool()>& give_up) const;

  /// The same, from a tally.
  [[nodiscard]] Json score(const ml::Tally& tally) const;
};

/// What `params` leave open is taken from `earlier`, the record of the set-up that the weights to
/// be loaded came from (or null), and else from defaults. Throws ml::Error.
Setup make_setup(Params params, const Json& earlier, double default_holdout);

/// "loss 0.3124, accuracy 88.80%"
std::string describe_score(const Json& score);

}  // namespace jobq::training
