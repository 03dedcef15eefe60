#include "jobs/training/units.hpp"

#include <algorithm>
#include <utility>

#include "jobs/ml/log.hpp"
#include "jobs/ml/weights.hpp"

namespace jobq::training {
namespace {

namespace fs = std::filesystem;

/// The weights as they are trained. Converting model.pt back would round, so resuming needs these.
constexpr const char* standardized_file = "standardized.pt";
constexpr const char* scales_file = "scales.pt";

bool holds(const Checkpoint& checkpoint, const char* file) {
  return checkpoint.record && fs::exists(checkpoint.weights.parent_path() / file);
}

bool are_equal(const ml::NamedTensors& a, const ml::NamedTensors& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.equal(y.second);
  });
}

}  // namespace

std::optional<ml::Standardizer> choose_standardizer(const Params& params,
                                                    const std::optional<Checkpoint>& start,
                                                    const Setup& setup) {
  const auto asked = params.find<bool>("standardize");
  const bool is_table = setup.data.train.shape.size() == 1 && setup.data.train.pixels.empty();
  const bool is_dense =
      setup.model_name == "linear" || setup.model_name == "mlp" || setup.model_name == "2nn";
  if (asked == true && !(is_table && is_dense)) {
    throw Misuse("the parameter 'standardize' is for a table and the model linear, mlp or 2nn; ",
                 "leave it out");
  }
  if (asked == false || !is_table) {
    return std::nullopt;
  }
  ml::Standardizer standardizer(setup.data, setup.learner.objective.loss == ml::Loss::mse);
  if (!asked) {
    if (!standardizer.is_needed()) {
      return std::nullopt;
    }
    // From others' weights, the steps must be those that PyTorch would take.
    if (!is_dense || (start && !holds(*start, standardized_file) && !holds(*start, scales_file))) {
      ml::say("Warning: columns are far from mean 0 and deviation 1, which hinders training; ",
              is_dense ? "set the parameter 'standardize'" : "rescale them, or do so in the model");
      return std::nullopt;
    }
  }
  ml::say("Standardizing the columns while training; losses and weights stay in the data's units");
  return standardizer;
}

std::optional<ml::Standardizer> read_standardizer(const Checkpoint& checkpoint) {
  if (!holds(checkpoint, scales_file)) {
    return std::nullopt;
  }
  return ml::Standardizer(ml::read_weights(checkpoint.weights.parent_path() / scales_file));
}

void write_standardizer(const std::optional<ml::Standardizer>& standardizer,
                        const fs::path& folder) {
  if (standardizer) {
    ml::write_weights(standardizer->state_dict(), folder / scales_file);
  } else {
    fs::remove(folder / scales_file);  // Of an earlier run with the same --save.
  }
}

void standardize(Setup& setup, const ml::Standardizer& standardizer) {
  standardizer.apply(setup.data);
  setup.learner.loss_factor = standardizer.loss_factor();
}

void assign(const ml::NamedTensors& weights, const ml::NamedTensors& values) {
  for (const auto& [name, tensor] : weights) {
    tensor.detach().copy_(values.at(name));
  }
}

Units::Units(const Params& params, const std::optional<Checkpoint>& start, Setup& setup)
    : standardizer_(choose_standardizer(params, start, setup)) {
  if (standardizer_) {
    standardize(setup, *standardizer_);
  }
}

void Units::load(const ml::NamedTensors& weights, const Checkpoint& checkpoint) const {
  ml::load_weights(weights, checkpoint.weights);
  if (!standardizer_) {
    return;
  }
  const ml::NamedTensors converted = standardizer_->to_standard_units(weights);
  if (holds(checkpoint, standardized_file)) {
    ml::load_weights(weights, checkpoint.weights.parent_path() / standardized_file);
    if (are_equal(ml::read_weights(checkpoint.weights), standardizer_->to_table_units(weights))) {
      return;  // Otherwise they were in the standard units of other data.
    }
  }
  assign(weights, converted);
}

void Units::save(const ml::NamedTensors& weights, const fs::path& folder) const {
  write_standardizer(standardizer_, folder);
  if (standardizer_) {
    ml::write_weights(standardizer_->to_table_units(weights), folder / weights_file);
    ml::write_weights(weights, folder / standardized_file);
  } else {
    ml::write_weights(weights, folder / weights_file);
    fs::remove(folder / standardized_file);  // Of an earlier run with the same --save.
  }
}

}  // namespace jobq::training
