// Each attempt of the server ends one round and begins the next. All that it knows is in its latest
// checkpoint, which names the rounds that are done, and in its children, which name the round that
// they belong to. So wherever an attempt is killed, the next applies each round exactly once.

#include <algorithm>
#include <iomanip>
#include <utility>
#include <vector>

#include <jobq/task.hpp>

#include "base/environment.hpp"
#include "jobs/ml/data/dataset.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/ml/standardizer.hpp"
#include "jobs/ml/weights.hpp"
#include "jobs/training/checkpoint.hpp"
#include "jobs/training/fedavg/average.hpp"
#include "jobs/training/fedavg/federation.hpp"
#include "jobs/training/fedavg/replies.hpp"
#include "jobs/training/fedavg/small_network.hpp"
#include "jobs/training/fine_tuning.hpp"
#include "jobs/training/jobs.hpp"
#include "jobs/training/setup.hpp"

namespace jobq::training {
namespace {

namespace fs = std::filesystem;

std::int64_t this_attempt() {
  const std::string number = value_of(current_environment(), "JQ_ATTEMPT");
  return number.empty() ? 1 : Json::from_text(number).as<std::int64_t>();
}

task::Metrics metrics_of(const Json& score) {
  task::Metrics metrics;
  for (const auto& [name, value] : score.is_null() ? task::Fields() : score.fields()) {
    metrics.emplace_back(name == "loss" ? "val_loss" : name, value.as<double>());
  }
  return metrics;
}

/// Any worker may take the server, also one that was meant for a client.
void require_on_this_host(const Params& params, const std::string& name) {
  if (const auto path = params.find<fs::path>(name);
      path && path->is_absolute() && !fs::exists(*path)) {
    throw Misuse("the parameter '", name, "' names ", path->string(),
                 ", which is not on the server's host; correct it, or send the server to a host ",
                 "that has it, with --label or --pool");
  }
}

class Server {
 public:
  Server(const Params& params, const std::optional<Checkpoint>& start)
      : params_(params), federation_(params) {
    const Json earlier = setup_of(start);
    const bool resuming = start && start->resumes;
    if (federation_.server_tests()) {
      require_on_this_host(params, "data");
      require_on_this_host(params, "model");
      // Later attempts have the record of the first, so they need not see the training set.
      setup_ = make_setup(
          with_defaults_for(start, params), setup_to_train_from(start, params),
          federation_.partition() ? 0.2 : 1,
          {.load = resuming ? ml::load_test_set : ml::load_dataset, .describes = !resuming});
      record_ = setup_->record;
      if (start && !load_under_new_head(*start, *setup_)) {
        ml::load_weights(setup_->learner.model->state_dict(), start->weights);
      }
      for (const auto& [name, tensor] : setup_->learner.model->state_dict()) {
        weights_[name] = tensor.detach().cpu().clone();
      }
    } else if (start) {
      record_ = earlier.is_null() ? Json::object({}) : earlier;
      weights_ = ml::read_weights(start->weights);
    } else {
      throw Misuse("the run has no first weights; give the parameter 'init' or --from-checkpoint, ",
                   "or the parameters 'model' and 'data'");
    }

    if (resuming) {
      round_ = start->record->progress.step;
      score_ = start->record->progress.score;
      if (const fs::path file = start->weights.parent_path() / optimizer_file; fs::exists(file)) {
        velocity_ = ml::read_weights(file);
      }
    } else {
      check_data();
      checkpoint();  // It is how the first round's weights reach the clients.
    }
  }

  /// Returns the result, or null if it has spawned clients.
  Json run() {
    const std::vector<Json> inputs = task::inputs();
    if (!is_done()) {
      const Request request{.round = round_ + 1};
      if (auto replies = find_replies(inputs, request, federation_.participants(request.round))) {
        end_round(*replies);
      }
    }
    if (!is_done()) {
      return spawn({.round = round_ + 1});
    }
    if (score_.is_null()) {
      const Request request{.round = round_ + 1, .trains = false};
      if (const auto replies =
              find_replies(inputs, request, federation_.participants(request.round))) {
        note_faults(*replies, "the last test");
        take_score(pooled_score(*replies));
        checkpoint();
      } else if (clients_may_test(inputs)) {
        return spawn(request);
      }
    }
    task::Fields result = score_.is_null() ? task::Fields() : score_.fields();
    result.emplace_back("rounds", round_);
    return Json::object(result);
  }

 private:
  void check_data() const {
    if (!setup_) {
      return;
    }
    const ml::Examples& train = setup_->data.train;
    const bool has_classes = setup_->learner.objective.loss != ml::Loss::mse;
    if (!has_classes && params_.has("target_accuracy")) {
      throw Misuse("there is no accuracy under the loss mse; leave out 'target_accuracy'");
    }
    if (train.pixels.empty() && train.shape.size() == 1 &&
        ml::Standardizer(train, !has_classes).is_needed()) {
      ml::say("Warning: columns are far from mean 0 and deviation 1, which hinders training; ",
              "rescale them");
    }
    if (const std::optional<Partition> partition = federation_.partition()) {
      if (!has_classes && partition->kind == "dirichlet") {
        throw Misuse("the partition dirichlet shares out classes, and the loss mse has none; ",
                     "use iid or shards");
      }
      const auto shares = partition->share_out(train.targets, federation_.size());
      const auto [least, most] = std::ranges::minmax(shares, {}, [](auto& s) { return s.size(); });
      ml::say("Partition: ", partition->kind, ", in ", shares.size(), " clients with ",
              least.size(), " to ", most.size(), " examples");
    }
  }

  [[nodiscard]] bool has_reached_target() const {
    const auto target = params_.find<double>("target_accuracy");
    return target && !score_["accuracy"].is_null() && score_["accuracy"].as<double>() >= *target;
  }

  [[nodiscard]] bool is_done() const {
    return round_ >= params_.get<std::int64_t>("rounds") || has_reached_target();
  }

  [[nodiscard]] Json spawn(const Request& request) const {
    task::spawn(federation_.tasks(request, record_, task::id().value(), this_attempt()));
    return {};
  }

  /// Leaves the round as it is, to be run again, if an earlier attempt has failed over it.
  void end_round(std::vector<Reply>& replies) {
    Average average(weights_);
    for (Reply& reply : replies) {
      if (reply.fault.empty()) {
        reply.fault = average.add(reply.weights, reply.examples);
      }
    }
    const auto usable = std::ranges::count(replies, "", &Reply::fault);
    const auto least = params_.get<std::int64_t>("min_clients");
    if (usable < least && this_attempt() > replies.front().parent_attempt + 1) {
      ml::say("Running round ", round_ + 1, " again");
      return;
    }
    note_faults(replies, ml::concat("round ", round_ + 1));
    if (usable < least) {
      const Reply& first = *std::ranges::find_if_not(replies, &std::string::empty, &Reply::fault);
      throw ml::Error("round ", round_ + 1, " has ", usable, " usable clients of ", replies.size(),
                      ", and min_clients is ", least, "; ", first.who(), ": ", first.fault,
                      "; 'jq retry ", task::id().value(), "' runs the round again");
    }

    if (!setup_) {
      take_score(pooled_score(replies));  // Of the weights that this round began with.
      if (params_.has("target_accuracy") && score_["accuracy"].is_null()) {
        throw Misuse("'target_accuracy' needs an accuracy; have the clients put one in their ",
                     "results, or give the parameters 'model' and 'data'");
      }
      if (has_reached_target()) {
        checkpoint();
        return;
      }
    }
    move_to(average.mean());
    ++round_;
    task::Metrics metrics = {{"clients", static_cast<double>(usable)}};
    if (const std::optional<double> loss = pooled_loss(replies)) {
      metrics.emplace_back("loss", *loss);
    }
    report(metrics);
    take_score(test());
    task::progress(static_cast<double>(round_) / params_.get<double>("rounds"));
    checkpoint();
  }

  static void note_faults(const std::vector<Reply>& replies, const std::string& occasion) {
    for (const Reply& reply : replies) {
      if (!reply.fault.empty()) {
        const std::string line =
            ml::concat(reply.who(), " is left out of ", occasion, ": ", reply.fault);
        task::note(line);
        ml::say(line);
      }
    }
  }

  /// Buffers are statistics and not weights to descend along: momentum could make a variance
  /// negative. Without a model, only their names tell them apart.
  [[nodiscard]] bool is_parameter(const std::string& name) const {
    return setup_ ? setup_->learner.model->parameters().contains(name)
                  : weights_.at(name).is_floating_point() && !name.ends_with("running_mean") &&
                        !name.ends_with("running_var");
  }

  void move_to(ml::NamedTensors mean) {
    const ServerStep step{.lr = params_.get<double>("server_lr"),
                          .momentum = params_.get<double>("server_momentum")};
    for (auto& [name, tensor] : mean) {
      if ((step.lr != 1 || step.momentum != 0) && is_parameter(name)) {
        const at::Tensor& velocity =
            velocity_.try_emplace(name, tensor.new_zeros(tensor.sizes(), at::kFloat)).first->second;
        tensor = step_towards(weights_.at(name), tensor, velocity, step);
      }
    }
    if (step.momentum == 0) {
      velocity_.clear();
    }
    weights_ = std::move(mean);
  }

  /// Null if testing is left to the clients.
  [[nodiscard]] Json test() const {
    if (!setup_) {
      return {};
    }
    for (const auto& [name, tensor] : setup_->learner.model->state_dict()) {
      tensor.detach().copy_(weights_.at(name));
    }
    if (std::optional<SmallNetwork> network = SmallNetwork::of(*setup_)) {
      return setup_->score(network->score(setup_->data.test));
    }
    return setup_->test(params_.get<std::int64_t>("test_batch_size"));
  }

  void take_score(Json score) {
    score_ = std::move(score);
    if (!score_.is_null() && round_ > 0) {
      report(metrics_of(score_));
    }
  }

  void report(const task::Metrics& metrics) const {
    task::report(metrics, round_);
    std::string line = ml::concat("round ", round_);
    for (const auto& [name, value] : metrics) {
      line += ml::concat("  ", name, ' ', std::setprecision(4), value);
    }
    ml::say(line);
  }

  /// In train's form, so that evaluate and train can go on from it.
  void checkpoint() const {
    const auto save = [this](const fs::path& folder) {
      ml::write_weights(weights_, folder / weights_file);
      if (!velocity_.empty()) {
        ml::write_weights(velocity_, folder / optimizer_file);
      }
      write_record({.task_id = task::id(),
                    .setup = record_,
                    .optimizer_kind = "fedavg",
                    .progress = {.step = round_, .score = score_}},
                   folder);
    };
    task::checkpoint_with(save, round_, metrics_of(score_));
  }

  Params params_;
  Federation federation_;
  std::optional<Setup> setup_;  ///< If the server does the testing.
  Json record_;                 ///< The parameters that say what the model and its data are.
  std::int64_t round_ = 0;      ///< How many are done.
  ml::NamedTensors weights_;    ///< On the CPU.
  ml::NamedTensors velocity_;
  Json score_;  ///< Of `weights_`; null until they are tested.
};

}  // namespace

Json fedavg(const Invocation& invocation) {
  if (!task::active()) {
    throw Misuse("the job fedavg needs a queue for its clients; use 'jq run --job fedavg'");
  }
  if (task::world_size() != 1) {
    throw Misuse("the job fedavg has clients in place of ranks; enqueue it without --ranks");
  }
  if (!task::last_checkpoint()) {
    require_on_this_host(invocation.params, "init");
  }
  return Server(invocation.params, find_start(invocation.params)).run();
}

}  // namespace jobq::training
