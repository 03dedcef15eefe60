#include <functional>
#include <set>
#include <utility>
#include <vector>

#include <c10/core/GradMode.h>
#include <jobq/task.hpp>

#include "descriptions.hpp"
#include "jobs/ml/data/dataset.hpp"
#include "jobs/ml/data/random.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/ml/optimizer.hpp"
#include "jobs/ml/runtime.hpp"
#include "jobs/ml/weights.hpp"
#include "jobs/training/fedavg/partition.hpp"
#include "jobs/training/fedavg/small_network.hpp"
#include "jobs/training/jobs.hpp"
#include "jobs/training/plan.hpp"
#include "jobs/training/setup.hpp"
#include "jobs/training/units.hpp"

namespace jobq::training {
namespace {

/// FedProx's term of the loss: mu / 2 times the squared distance from the round's weights.
class ProximalTerm {
 public:
  ProximalTerm(double mu, const ml::Model& model) : mu_(mu) {
    std::set<const void*> seen;  // A parameter may have two names.
    for (const auto& [name, parameter] : model.parameters()) {
      if (mu != 0 && seen.insert(parameter.unsafeGetTensorImpl()).second) {
        anchors_.emplace_back(parameter, parameter.detach().clone());
      }
    }
  }

  void add_gradients() const {
    const c10::NoGradGuard no_grad;
    for (const auto& [parameter, anchor] : anchors_) {
      if (parameter.grad().defined()) {
        parameter.mutable_grad() = parameter.grad().to_dense().add_(parameter.sub(anchor), mu_);
      }
    }
  }

 private:
  double mu_;
  std::vector<std::pair<at::Tensor, at::Tensor>> anchors_;
};

Setup set_up(const Params& params, const Params& train) {
  SetupOptions options{.resumes = true};
  if (params.has("partition")) {
    options.load = [&](const ml::DataSpec& spec) {
      return ml::load_training_rows(spec, [&](const std::vector<float>& targets) {
        return Partition::from_json(params.json("partition"))
            .share_of(params.get<std::size_t>("rank"), targets,
                      params.get<std::int64_t>("world_size"));
      });
    };
  }
  return make_setup(train, Json(), params.get<bool>("tests") ? 0.2 : 0, options);
}

/// Calls `step` with each batch and its learning rate, and returns the mean of the losses.
double follow(const Plan& plan, const ml::Examples& examples,
              const std::function<double(const ml::Examples& batch, double lr)>& step) {
  Progress progress;
  for (; plan.steps_left(progress) > 0; ++progress.epoch) {
    for (ml::Batches batches = plan.batches(examples, progress, 0); !batches.done();
         ++progress.step) {
      progress.loss_sum += step(batches.next(), plan.learning_rate(progress.epoch));
    }
  }
  return progress.loss_sum / progress.step;
}

/// Returns the mean loss. One that is not finite is no failure: another try would give the same,
/// and the server looks at the weights.
double train_locally(const Setup& setup, const Params& train, const Plan& plan, double mu) {
  const ml::OptimizerSpec spec = optimizer_spec(train);
  const bool is_plain_sgd =
      spec.name == "sgd" && spec.momentum == 0 && spec.weight_decay == 0 && mu == 0;
  if (auto network = is_plain_sgd ? SmallNetwork::of(setup) : std::nullopt) {
    const double loss = follow(plan, setup.data.train, [&](const ml::Examples& batch, double lr) {
      return network->descend(batch, ml::row_numbers(batch.size()), lr);
    });
    network->write_back();
    return loss;
  }
  ml::Optimizer optimizer(spec, setup.learner.model->parameters());
  const ProximalTerm proximal(mu, *setup.learner.model);
  ml::seed_generators(train.get<std::uint64_t>("seed"));
  return follow(plan, setup.data.train, [&](const ml::Examples& batch, double lr) {
    const at::Tensor loss = setup.learner.backpropagate(batch);
    proximal.add_gradients();
    optimizer.step(lr);
    return loss.item<double>();
  });
}

/// The scores of the weights that it was given. The test set is looked at only when a run is over.
task::Fields scores(const Setup& setup, const Params& params, const Params& train) {
  task::Fields fields;
  const auto add = [&](const ml::Examples& examples, const char* loss, const char* accuracy,
                       const char* count) {
    const Json score = setup.test(examples, train.get<std::int64_t>("test_batch_size"));
    fields.emplace_back(count, examples.size());
    for (const auto& [name, value] : score.fields()) {
      fields.emplace_back(name == "loss" ? loss : accuracy, value);
    }
  };
  const bool has_test_set = params.get<bool>("tests");
  const bool is_asked = !params.has("partition") && train.find<double>("validation") > 0;
  if ((has_test_set || is_asked) && setup.data.validation.size() > 0) {
    add(setup.data.validation, "val_loss", "accuracy", "test_examples");
  }
  if (has_test_set && !params.get<bool>("trains")) {
    add(setup.data.test, "final_loss", "final_accuracy", "final_examples");
  }
  return fields;
}

}  // namespace

Json fedavg_client(const Invocation& invocation) {
  const Params& params = invocation.params;
  const auto start = task::last_checkpoint();
  if (!start || !params.has("train")) {
    throw Misuse("the job fedavg-client is for fedavg to spawn; enqueue that job");
  }
  Params train(train_description);
  for (const auto& [name, value] : params.json("train").fields()) {
    train.set(name, value);
  }
  Setup setup = set_up(params, train);
  const ml::NamedTensors weights = setup.learner.model->state_dict();
  const Checkpoint checkpoint = open_checkpoint(*start);
  ml::load_weights(weights, checkpoint.weights);
  // Weights travel in the table's units, and all clients train in the same standard ones.
  const std::optional<ml::Standardizer> standardizer = read_standardizer(checkpoint);
  if (standardizer) {
    standardize(setup, *standardizer);
    assign(weights, standardizer->to_standard_units(weights));
  }

  const Plan plan(train, setup.data.train.size(), !normalizes_batches(*setup.learner.model));
  if (plan.epoch_size() == 0) {
    throw ml::Error("the shard is empty, so there is nothing to train on");
  }
  task::Fields result = scores(setup, params, train);
  result.emplace_back("examples", plan.epoch_size());
  if (params.get<bool>("trains")) {
    result.emplace_back("loss", train_locally(setup, train, plan, params.get<double>("proximal")));
    ml::write_weights(standardizer ? standardizer->to_table_units(weights) : weights,
                      task::output_dir() / weights_file);
  }
  return Json::object(result);
}

}  // namespace jobq::training
