#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <jobq/task.hpp>

#include "jobs/ml/data/dataset.hpp"
#include "jobs/ml/learner.hpp"
#include "jobs/ml/optimizer.hpp"
#include "jobs/training/params.hpp"

namespace jobq::training {

// The defaults for photographs, with which torchvision's and timm's ResNets were trained.
inline constexpr const char* imagenet_mean = "[0.485,0.456,0.406]";
inline constexpr const char* imagenet_std = "[0.229,0.224,0.225]";
inline constexpr std::int64_t photograph_side = 224;

/// A model with fresh weights and its data, as every job needs them.
struct Setup {
  ml::Dataset data;
  ml::Learner learner;
  std::string model_name;
  Json record;  ///< The parameters that make this set-up again, with nothing left to defaults.

  /// The loss on a part of the data, and the accuracy if there are classes.
  [[nodiscard]] Json test(const ml::Examples& examples, std::int64_t batch_size) const;

  /// The same, from a tally.
  [[nodiscard]] Json score(const ml::Tally& tally) const;
};

struct SetupOptions {
  /// May leave a part of the data set empty, if `earlier` or `params` settle the loss.
  std::function<ml::Dataset(const ml::DataSpec&)> load = ml::load_dataset;
  bool describes = true;  ///< Says what the data and the model are.
  /// It goes on with the run that `earlier` describes. If that has no 'validation', release 0.1.0
  /// began it, and it still trains on the whole training set and validates on the test set.
  bool resumes = false;
};

/// What `params` leave open is taken from `earlier`, the record of the set-up that the weights to
/// be loaded came from (or null), and else from defaults. Throws ml::Error.
Setup make_setup(Params params, const Json& earlier, double default_holdout,
                 const SetupOptions& options = {});

/// From the parameters of train.
ml::OptimizerSpec optimizer_spec(const Params& params);

bool normalizes_batches(const ml::Model& model);

/// val_loss, and val_accuracy if there are classes. None if `score` is null or empty.
task::Metrics validation_metrics(const Json& score);

/// The same with 'accuracy', which is another name for val_accuracy while a run trains.
task::Metrics reported_metrics(const Json& score);

/// A run's result: the score on the test set, and the last on the validation data.
task::Fields result_of(const Json& test_score, const Json& validation_score);

/// "loss 0.3124, accuracy 88.80%"
std::string describe_score(const Json& score);

}  // namespace jobq::training
