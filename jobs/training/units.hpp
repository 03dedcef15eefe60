#pragma once

#include <filesystem>
#include <optional>

#include "jobs/ml/standardizer.hpp"
#include "jobs/training/checkpoint.hpp"
#include "jobs/training/params.hpp"
#include "jobs/training/setup.hpp"

namespace jobq::training {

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
