#include <string>
#include <vector>

#include <jobq/task.hpp>

#include "descriptions.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/ml/weights.hpp"
#include "jobs/training/checkpoint.hpp"
#include "jobs/training/fine_tuning.hpp"
#include "jobs/training/jobs.hpp"
#include "jobs/training/ranks.hpp"
#include "jobs/training/setup.hpp"

namespace jobq::training {
namespace {

namespace fs = std::filesystem;

/// A result is for reading; larger weights stay in the checkpoint.
constexpr std::int64_t max_reported_weights = 1000;

/// The dependencies that have saved a checkpoint.
std::vector<Json> candidates() {
  std::vector<Json> inputs = task::inputs();
  std::erase_if(inputs, [](const Json& input) { return input["checkpoint"].is_null(); });
  return inputs;
}

fs::path choose_checkpoint(const Params& params) {
  if (const auto given = params.find<fs::path>("checkpoint")) {
    return *given;
  }
  if (const auto from_checkpoint = task::last_checkpoint()) {
    return *from_checkpoint;
  }
  const std::vector<Json> inputs = candidates();
  if (inputs.size() != 1) {
    throw Misuse(
        inputs.empty() ? "no" : "more than one", " task that this one follows has a ",
        "checkpoint; enqueue it --after one train task, or give the parameter 'checkpoint'");
  }
  return inputs[0]["checkpoint"].as<fs::path>();
}

/// How the weights were trained, or else how the one dependency was; null if nothing says.
Json earlier_setup(const Checkpoint& checkpoint) {
  std::optional<RunRecord> record = checkpoint.record;
  if (const auto inputs = candidates(); !record && inputs.size() == 1) {
    record = read_record(inputs[0]["checkpoint"].as<fs::path>());
  }
  return record ? record->setup : Json();
}

/// A number, or nested lists of them.
Json to_json(const at::Tensor& tensor) {
  if (tensor.dim() == 0) {
    return tensor.item<float>();
  }
  std::vector<Json> items;
  for (const at::Tensor& item : tensor.unbind()) {
    items.push_back(to_json(item));
  }
  return Json::array(items);
}

}  // namespace

Json evaluate(const Invocation& invocation) {
  const Params& params = invocation.params;
  ml::Group group = join_ranks(params);
  const Checkpoint checkpoint = open_checkpoint(choose_checkpoint(params));
  const Json earlier = earlier_setup(checkpoint);
  if (earlier.is_null() && !params.has("data")) {
    throw Misuse("nothing says what ", checkpoint.weights.string(),
                 " was trained on; give the parameters 'data' and 'model'");
  }
  const Setup setup = make_setup(earlier.is_null() ? with_defaults_for(checkpoint, params) : params,
                                 earlier, /*default_holdout=*/1);
  const ml::NamedTensors weights = setup.learner.model->state_dict();
  ml::load_weights(weights, checkpoint.weights);
  require_agreement(group, evaluate_description, params, setup);
  compare_weights(group, checkpoint.weights);
  group.broadcast(weights);

  const std::int64_t examples = setup.data.test.size();
  const Json score = test_together(
      group, setup, examples, params.get<std::int64_t>("test_batch_size"), [] { return false; });
  group.leave();
  ml::say("Tested on ", examples, " examples: ", describe_score(score));

  task::Fields result = score.fields();
  result.emplace_back("examples", examples);
  if (setup.model_name == "linear" && weights.at("weight").numel() <= max_reported_weights) {
    result.emplace_back("weight", to_json(weights.at("weight").detach().cpu().squeeze()));
    result.emplace_back("bias", to_json(weights.at("bias").detach().cpu().squeeze()));
  }
  return Json::object(result);
}

}  // namespace jobq::training
