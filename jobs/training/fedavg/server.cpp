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
#include "jobs/ml/data/parts.hpp"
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
#include "jobs/training/units.hpp"

namespace jobq::training {
namespace {

namespace fs = std::filesystem;

std::int64_t this_attempt() {
  const std::string number = value_of(current_environment(), "JQ_ATTEMPT");
  return number.empty() ? 1 : Json::from_text(number).as<std::int64_t>();
}

/// The server's data where the clients bring their own, so that it is all for testing. Built-in
/// clients hold out the validation share themselves. The user's may not, so the server does.
ml::Dataset load_unshared(ml::DataSpec spec, bool has_own_clients) {
  const double share = std::exchange(spec.validation, 0).value_or(ml::default_validation);
  ml::Dataset data = ml::load_dataset(spec);
  data.tests_on_training_rows = false;
  if (data.validation.size() == 0) {
    data.validation_share = share;
    data.validation = ml::take_validation(data.test, has_own_clients ? share : 0);
  }
  return data;
}

/// `record` with that share to validate on.
Json with_validation(const Json& record, double share) {
  task::Fields fields = record.fields();
  std::erase_if(fields, [](const auto& field) { return field.first == "validation"; });
  fields.emplace_back("validation", share);
  return Json::object(fields);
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
      SetupOptions options{.describes = !resuming, .resumes = resuming};
      if (!federation_.partition()) {
        options.load = [&](const ml::DataSpec& spec) {
          return load_unshared(spec, federation_.has_own_clients());
        };
      }
      setup_ = make_setup(with_defaults_for(start, params), setup_to_train_from(start, params),
                          federation_.partition() ? 0.2 : 1, options);
      record_ = setup_->record;
      if (start && !load_under_new_head(*start, *setup_)) {
        ml::load_weights(setup_->learner.model->state_dict(), start->weights);
      }
      for (const auto& [name, tensor] : setup_->learner.model->state_dict()) {
        weights_[name] = tensor.detach().cpu().clone();
      }
    } else if (start) {
      record_ = earlier.is_null() ? Json::object({}) : earlier;
      if (!resuming || params.has("validation")) {
        record_ = with_validation(
            record_, params.find<double>("validation").value_or(ml::default_validation));
      }
      weights_ = ml::read_weights(start->weights);
    } else {
      throw Misuse("the run has no first weights; give the parameter 'init' or --from-checkpoint, ",
                   "or the parameters 'model' and 'data'");
    }

    if (resuming) {
      round_ = start->record->progress.step;
      score_ = start->record->progress.score;
      standardizer_ = read_standardizer(*start);
      if (const fs::path file = start->weights.parent_path() / optimizer_file; fs::exists(file)) {
        velocity_ = ml::read_weights(file);
      }
    } else {
      check_data();
      choose_units(start);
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
    Json tested;
    if (needs_last_request()) {
      const Request request{.round = round_ + 1, .trains = false};
      if (const auto replies =
              find_replies(inputs, request, federation_.participants(request.round))) {
        note_faults(*replies, "the last test");
        tested = pooled_test_score(*replies);
        if (score_.is_null()) {
          take_score(pooled_score(*replies));
          checkpoint();
        }
      } else if (!federation_.has_own_clients() || clients_may_test(inputs)) {
        return spawn(request);
      }
    }
    if (setup_) {
      tested = score_on(setup_->data.test);
      ml::say("Test: ", describe_score(tested));
    }
    // The user's clients give only one kind of score.
    task::Fields result = result_of(tested.is_null() ? score_ : tested, score_);
    result.emplace_back("rounds", round_);
    return Json::object(result);
  }

 private:
  [[nodiscard]] bool validates() const { return setup_ && setup_->data.validation.size() > 0; }

  /// Whether the clients score the weights that they are given, in place of the server.
  [[nodiscard]] bool clients_validate() const {
    return !setup_ || (!validates() && !federation_.partition() && !federation_.has_own_clients() &&
                       setup_->data.validation_share > 0);
  }

  /// Whether the clients have yet to validate the last weights, or have the only test sets.
  [[nodiscard]] bool needs_last_request() const {
    return (clients_validate() && score_.is_null()) || (!setup_ && !federation_.has_own_clients());
  }

  /// The server keeps weights in the table's units. Only built-in clients can train in others.
  void choose_units(const std::optional<Checkpoint>& start) {
    const auto asked = params_.find<bool>("standardize");
    if (!federation_.has_own_clients() && asked != false) {
      if (setup_) {
        standardizer_ = choose_standardizer(params_, start, *setup_);
      } else if (start) {
        standardizer_ = read_standardizer(*start);
      }
    }
    if (asked == true && !standardizer_) {
      throw Misuse("the parameter 'standardize' needs built-in clients, and a table in 'data' for ",
                   "the server to measure; give that, or leave it out");
    }
    if (standardizer_ && !start) {
      weights_ = standardizer_->to_table_units(weights_);
    }
  }

  void check_data() const {
    if (!setup_) {
      return;
    }
    const ml::Examples& train = setup_->data.train;
    const bool has_classes = setup_->learner.objective.loss != ml::Loss::mse;
    if (!has_classes && params_.has("target_accuracy")) {
      throw Misuse("there is no accuracy under the loss mse; leave out 'target_accuracy'");
    }
    if (!validates() && !clients_validate() && params_.has("target_accuracy")) {
      throw Misuse("'target_accuracy' needs validation data; raise the parameter 'validation'");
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

    if (clients_validate()) {
      take_score(pooled_score(replies));  // Of the weights that this round began with.
      if (params_.has("target_accuracy") && score_["accuracy"].is_null()) {
        throw Misuse("'target_accuracy' needs an accuracy; have the clients put one in their ",
                     "results, give the parameters 'model' and 'data', or raise 'validation'");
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
    take_score(validates() ? score_on(setup_->data.validation) : Json());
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

  /// Null if the server has no model.
  [[nodiscard]] Json score_on(const ml::Examples& examples) const {
    if (!setup_) {
      return {};
    }
    assign(setup_->learner.model->state_dict(), weights_);
    if (std::optional<SmallNetwork> network = SmallNetwork::of(*setup_)) {
      return setup_->score(network->score(examples));
    }
    return setup_->test(examples, params_.get<std::int64_t>("test_batch_size"));
  }

  void take_score(Json score) {
    score_ = std::move(score);
    if (!score_.is_null() && round_ > 0) {
      report(reported_metrics(score_));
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
      write_standardizer(standardizer_, folder);
      if (!velocity_.empty()) {
        ml::write_weights(velocity_, folder / optimizer_file);
      }
      write_record({.task_id = task::id(),
                    .setup = record_,
                    .optimizer_kind = "fedavg",
                    .progress = {.step = round_, .score = score_}},
                   folder);
    };
    task::checkpoint_with(save, round_, reported_metrics(score_));
  }

  Params params_;
  Federation federation_;
  std::optional<Setup> setup_;  ///< If the server does the testing.
  Json record_;                 ///< The parameters that say what the model and its data are.
  std::int64_t round_ = 0;      ///< How many are done.
  ml::NamedTensors weights_;    ///< On the CPU.
  ml::NamedTensors velocity_;
  std::optional<ml::Standardizer> standardizer_;  ///< Of the units that the clients train in.
  Json score_;                                    ///< Of `weights_`; null until they are validated.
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
