#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <jobq/json.hpp>

#include "jobs/training/params.hpp"

namespace jobq::training {

inline constexpr const char* weights_file = "model.pt";
inline constexpr const char* optimizer_file = "optimizer.pt";

/// How far a run has come. With the weights and the optimiser's state, it is all that resuming
/// needs.
struct Progress {
  std::int64_t step = 0;    ///< Steps done.
  std::int64_t epoch = 0;   ///< Epochs done and validated.
  std::int64_t offset = 0;  ///< Examples done in the current epoch.
  double loss_sum = 0;      ///< Of the steps since the last report.
  std::int64_t loss_steps = 0;
  std::int64_t examples = 0;  ///< Trained on, in `seconds`, over all attempts.
  double seconds = 0;
  /// The validation of the weights at `step`: null until it is done, and empty without data for it.
  task::Json score;
};

/// What train writes beside the weights.
struct RunRecord {
  std::optional<std::int64_t> task_id;
  task::Json setup;  ///< The parameters that say what the model and its data are.
  std::string optimizer_kind;
  Progress progress;
};

void write_record(const RunRecord& record, const std::filesystem::path& folder);

/// Nothing if train did not write the folder. Throws ml::Error.
std::optional<RunRecord> read_record(const std::filesystem::path& folder);

/// Weights from anywhere, with their record if train saved them.
struct Checkpoint {
  std::filesystem::path weights;
  std::optional<RunRecord> record;
  bool resumes = false;  ///< An earlier attempt of this task saved it.
};

/// `path` is a file of weights, or a folder with model.pt or just one such file. Throws ml::Error.
Checkpoint open_checkpoint(const std::filesystem::path& path);

/// What a run starts from: its own last checkpoint, else --from-checkpoint or the parameter 'init'.
std::optional<Checkpoint> find_start(const Params& params);

/// Null if there is no record of it.
task::Json setup_of(const std::optional<Checkpoint>& checkpoint);

}  // namespace jobq::training
