#include <string>
#include <vector>

#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>
#include <jobq/task.hpp>

#include "base/file.hpp"
#include "base/text.hpp"
#include "descriptions.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/ml/weights.hpp"
#include "jobs/training/checkpoint.hpp"
#include "jobs/training/fine_tuning.hpp"
#include "jobs/training/jobs.hpp"
#include "jobs/training/predictions.hpp"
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

/// [rows, 2]: the fields of a Prediction.
at::Tensor decide(const at::Tensor& outputs, ml::Loss loss) {
  if (loss == ml::Loss::cross_entropy) {
    return at::stack({outputs.argmax(1).to(at::kFloat), outputs.softmax(1).amax(1)}, 1);
  }
  return at::stack(
      {loss == ml::Loss::bce ? outputs.gt(0).to(at::kFloat) : outputs, outputs.abs().sigmoid()}, 1);
}

struct Tested {
  Json score;
  std::vector<Prediction> predictions;
};

/// Every rank gets all the predictions.
Tested test_and_predict(ml::Group& group, const Setup& setup, const ml::Examples& examples,
                        std::int64_t batch_size) {
  Tested tested{.predictions = std::vector<Prediction>(examples.targets.size())};
  const at::Tensor all = at::from_blob(tested.predictions.data(), {examples.size(), 2});
  const auto keep = [&](std::int64_t first, const at::Tensor& outputs) {
    all.narrow(0, first, outputs.size(0)).copy_(decide(outputs, setup.learner.objective.loss));
  };
  tested.score = test_together(group, setup, examples, {.batch_size = batch_size, .observe = keep});
  if (examples.size() > 0) {
    group.sum(all);
  }
  return tested;
}

void write_output(const char* name, const std::string& text) {
  fs::create_directories(task::output_dir());
  write_file(task::output_dir() / name, text);
  ml::say("Wrote ", (task::output_dir() / name).string());
}

void report_predictions(const Setup& setup, const Tested& tested, const Tested& unlabelled,
                        bool lists_each) {
  const ml::Objective objective = setup.learner.objective;
  if (const auto matrix = ConfusionMatrix::of(setup.data, objective, tested.predictions)) {
    for (const std::string& line : matrix->lines()) {
      ml::say(line);
    }
    if (task::active() || lists_each) {  // By hand, the output is the current folder.
      write_output("confusion.csv", matrix->csv());
    }
  }
  if (lists_each) {
    write_output("predictions.csv", predictions_csv(setup.data, objective.loss, tested.predictions,
                                                    unlabelled.predictions));
  }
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
  const auto batch_size = params.get<std::int64_t>("test_batch_size");
  const Tested tested = test_and_predict(group, setup, setup.data.test, batch_size);
  const Tested unlabelled = test_and_predict(group, setup, setup.data.unlabelled, batch_size);
  group.leave();
  if (examples > 0) {
    ml::say("Tested on ", examples, " examples: ", describe_score(tested.score));
  }
  if (const std::int64_t count = setup.data.unlabelled.size(); count > 0) {
    ml::say("Predicted ", count,
            setup.data.unlabelled.files.empty()
                ? " rows that have no " + quote(setup.record["target"].as<std::string>())
                : " images that are in no class's folder");
  }
  if (group.leads()) {
    report_predictions(setup, tested, unlabelled, params.get<bool>("predictions"));
  }

  task::Fields result = tested.score.fields();
  result.emplace_back("examples", examples);
  if (setup.model_name == "linear" && weights.at("weight").numel() <= max_reported_weights) {
    result.emplace_back("weight", to_json(weights.at("weight").detach().cpu().squeeze()));
    result.emplace_back("bias", to_json(weights.at("bias").detach().cpu().squeeze()));
  }
  return Json::object(result);
}

}  // namespace jobq::training
