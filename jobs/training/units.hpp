#pragma once

#include <filesystem>
#include <optional>

#include "jobs/ml/standardizer.hpp"
#include "jobs/training/checkpoint.hpp"
#include "jobs/training/params.hpp"
#include "jobs/training/setup.hpp"

namespace jobq::training {

/// For training on `setup` from `start`, or from fresh weights; nothing if the data's own units are
/// to be kept. Throws Misuse.
std::optional<ml::Standardizer> choose_standardizer(const Params& params,
                                                    const std::optional<Checkpoint>& start,
                                                    const Setup& setup);

/// That of the run that saved a checkpoint, if it had one.
std::optional<ml::Standardizer> read_standardizer(const Checkpoint& checkpoint);
void write_standardizer(const std::optional<ml::Standardizer>& standardizer,
                        const std::filesystem::path& folder);

void standardize(Setup& setup, const ml::Standardizer& standardizer);

/// Sets a model's `weights`, in place.
void assign(const ml::NamedTensors& weights, const ml::NamedTensors& values);

/// The units that a run trains in: the data's own, or standard ones. Either way, the losses that
/// it reports and the model.pt that it saves are in the data's.
class Units {
 public:
  /// Chooses, and standardises `setup` if need be. `start` has the run's first weights, unless
  /// they are fresh. Throws Misuse.
  Units(const Params& params, const std::optional<Checkpoint>& start, Setup& setup);

  /// Sets `weights` to compute what the checkpoint's do. Throws ml::Error.
  void load(const ml::NamedTensors& weights, const Checkpoint& checkpoint) const;

  void save(const ml::NamedTensors& weights, const std::filesystem::path& folder) const;

 private:
  std::optional<ml::Standardizer> standardizer_;
};

}  // namespace jobq::training
