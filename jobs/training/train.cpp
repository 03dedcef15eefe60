#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <future>
#include <iomanip>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include <jobq/task.hpp>

#include "descriptions.hpp"
#include "jobs/ml/data/image_folder.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/ml/optimizer.hpp"
#include "jobs/ml/pretrained.hpp"
#include "jobs/ml/ranks/replica.hpp"
#include "jobs/ml/runtime.hpp"
#include "jobs/ml/weights.hpp"
#include "jobs/training/checkpoint.hpp"
#include "jobs/training/fine_tuning.hpp"
#include "jobs/training/jobs.hpp"
#include "jobs/training/plan.hpp"
#include "jobs/training/ranks.hpp"
#include "jobs/training/setup.hpp"
#include "jobs/training/units.hpp"

namespace jobq::training {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr double default_holdout = 0.2;
constexpr std::int64_t fine_tuning_epochs = 5;
constexpr std::int64_t profiled_steps = 20;
constexpr std::size_t most_unread_losses = 100;
constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

/// All that a checkpoint holds, in memory of its own, so that training can go on.
struct Snapshot {
  ml::NamedTensors weights;
  ml::NamedTensors optimizer;
  RunRecord record;
};

ml::NamedTensors copy_of(ml::NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) {
    tensor = tensor.detach().to(at::kCPU, tensor.scalar_type(), /*non_blocking=*/false,
                                /*copy=*/true, at::MemoryFormat::Contiguous);
  }
  return tensors;
}

/// Every rank runs one. They hold the same progress, and so make the same decisions.
class Trainer {
 public:
  Trainer(const Params& params, const std::optional<Checkpoint>& start, ml::Group& group)
      : group_(group),
        setup_(make_setup(params, setup_to_train_from(start, params), default_holdout,
                          {.resumes = start && start->resumes})),
        units_(params, start, setup_),
        plan_(params, setup_.data.train.size(), !normalizes_batches(model()), group.size()),
        optimizer_(optimizer_spec(params), model().parameters()),
        replica_(setup_.learner, group),
        log_every_(params.get<std::int64_t>("log_every")),
        checkpoint_every_(params.find<std::int64_t>("checkpoint_every").value_or(unlimited)),
        testing_{.batch_size = params.get<std::int64_t>("test_batch_size"),
                 .give_up = task::stop_requested} {
    testing_.most = params.get<bool>("dry_run") ? testing_.batch_size : unlimited;
    ml::say("Training on ", plan_.epoch_size(), " examples and validating on ",
            std::min(testing_.most, setup_.data.validation.size()));
    if (setup_.data.validation.size() == 0) {
      ml::say("There will be no val_loss; for that, set the parameter 'validation' above 0");
    }
  }

  void start_from(const Checkpoint& checkpoint) {
    if (load_under_new_head(checkpoint, setup_)) {
      if (const ml::Objective objective = setup_.learner.objective;
          objective.loss == ml::Loss::cross_entropy) {
        const std::int64_t enough = std::max<std::int64_t>(1024, 10 * objective.outputs);
        ml::fit_head(setup_.learner, plan_.sample(setup_.data.train, enough));
      }
      return;
    }
    units_.load(model().state_dict(), checkpoint);
    if (!checkpoint.resumes) {
      ml::say("Starting from the weights in ", checkpoint.weights.string());
      return;
    }
    progress_ = checkpoint.record->progress;
    saved_step_ = progress_.step;
    ml::say("Resuming after step ", progress_.step);
    if (checkpoint.record->optimizer_kind == optimizer_.kind()) {
      ml::load_weights(optimizer_.state_dict(), checkpoint.weights.parent_path() / optimizer_file);
    } else {
      ml::say("The optimizer has changed, so it starts afresh");
    }
  }

  /// Checks that the ranks are about to do the same, and gives them all rank 0's state.
  void align_ranks(const Params& params, const std::optional<Checkpoint>& start) {
    const std::string origin =
        start ? ml::concat("saved weights, at step ", progress_.step) : "new weights";
    require_agreement(group_, train_description, params, setup_, {{"where to start", origin}});
    if (start) {
      compare_weights(group_, start->weights);
    }
    group_.broadcast(model().state_dict());
    if (progress_.step > 0) {
      group_.broadcast(optimizer_.state_dict());
    }
  }

  /// Trains to the end, or for at most `steps`, or until a stop is requested.
  void run(std::int64_t steps) {
    lap_started_ = Clock::now();
    while (!stopping_) {
      if (saving_.valid() && saving_.wait_for(Clock::duration(0)) == std::future_status::ready) {
        finish_saving();
      }
      if (validation_due()) {
        validate();
      } else if (plan_.steps_left(progress_) > 0 && steps-- > 0) {
        step();
      } else {
        break;
      }
    }
    read_losses();
  }

  /// Scores the last weights on the test set, unless a stop is requested.
  void test() {
    if (plan_.steps_left(progress_) > 0 || validation_due()) {
      return;
    }
    test_score_ = test_together(group_, setup_, setup_.data.test, testing_);
    count_time();
    if (!test_score_.is_null()) {
      require_finite("test loss", test_score_["loss"].as<double>(), progress_.step);
      ml::say("Test: ", describe_score(test_score_));
    }
  }

  [[nodiscard]] bool finished() const { return !test_score_.is_null(); }

  /// Saves the steps since the last checkpoint, if there are any.
  void checkpoint_unsaved() {
    if (progress_.step > saved_step_) {
      checkpoint({});
    }
  }

  /// Waits for the checkpoint that is being written, if any, and throws if that failed.
  void finish_saving() {
    if (saving_.valid()) {
      saving_.get();
    }
  }

  [[nodiscard]] Snapshot snapshot() const {
    return {.weights = copy_of(model().state_dict()),
            .optimizer = copy_of(optimizer_.state_dict()),
            .record = {.task_id = task::id(),
                       .setup = setup_.record,
                       .optimizer_kind = optimizer_.kind(),
                       .progress = progress_}};
  }

  /// Any thread may call it.
  void save(const Snapshot& state, const fs::path& folder) const {
    units_.save(state.weights, folder);
    ml::write_weights(state.optimizer, folder / optimizer_file);
    write_record(state.record, folder);
  }

  [[nodiscard]] Json result() const {
    task::Fields result = result_of(test_score_, progress_.score);
    result.emplace_back("samples_per_second", samples_per_second());
    result.emplace_back("steps", progress_.step);
    return Json::object(result);
  }

 private:
  [[nodiscard]] ml::Model& model() const { return *setup_.learner.model; }
  [[nodiscard]] bool epoch_done() const { return plan_.examples_left(progress_.offset) == 0; }
  [[nodiscard]] double samples_per_second() const { return progress_.examples / progress_.seconds; }

  [[nodiscard]] bool validation_due() const {
    return epoch_done() || (plan_.steps_left(progress_) == 0 && progress_.score.is_null());
  }

  void step() {
    if (!batches_) {
      batches_.emplace(plan_.batches(setup_.data.train, progress_, group_.rank()));
    }
    const std::int64_t size = plan_.batch_size(progress_.offset);
    ml::seed_generators(plan_.step_seed(progress_.step, group_.rank()));
    const auto [loss, stop] = replica_.backpropagate(batches_->next(), size, task::stop_requested);
    stopping_ = stop;
    ++progress_.step;
    optimizer_.step(plan_.learning_rate(progress_.epoch));

    progress_.offset += size;
    progress_.examples += size;
    unread_losses_.push_back(loss);
    if (loss.is_cpu() || unread_losses_.size() == most_unread_losses) {
      read_losses();
    }
    progress_.score = {};
    count_time();

    if (validation_due()) {
      return;  // That reports and saves.
    }
    if (progress_.step % checkpoint_every_ == 0) {
      checkpoint(report({}));
    } else if (progress_.step % log_every_ == 0) {
      report({});
    }
  }

  /// It waits for a GPU, so steps leave it until something is to be reported or saved.
  void read_losses() {
    std::int64_t step = progress_.step - std::ssize(unread_losses_);
    for (const at::Tensor& unread : std::exchange(unread_losses_, {})) {
      const auto loss = unread.item<double>();
      require_finite("loss", loss, ++step);
      progress_.loss_sum += loss;
      ++progress_.loss_steps;
    }
  }

  void validate() {
    read_losses();
    progress_.score = test_together(group_, setup_, setup_.data.validation, testing_);
    count_time();
    if (progress_.score.is_null()) {
      stopping_ = true;
      return;  // The next attempt finds it still due.
    }
    const Json loss = progress_.score["loss"];
    require_finite("validation loss", loss.is_null() ? 0 : loss.as<double>(), progress_.step);
    const task::Metrics metrics = report(reported_metrics(progress_.score));
    if (!loss.is_null()) {
      ml::say("epoch ", progress_.epoch + 1, "  validation: ", describe_score(progress_.score));
    }
    if (epoch_done()) {
      ++progress_.epoch;
      progress_.offset = 0;
      batches_.reset();
    }
    checkpoint(metrics);
  }

  /// Reports `metrics` with the mean loss since the last report, and returns them all.
  task::Metrics report(task::Metrics metrics) {
    read_losses();
    const std::int64_t total = progress_.step + plan_.steps_left(progress_);
    if (progress_.loss_steps > 0) {
      const double loss = progress_.loss_sum / progress_.loss_steps;
      progress_.loss_sum = 0;
      progress_.loss_steps = 0;
      metrics.emplace_back("loss", loss);
      ml::say("epoch ", progress_.epoch + 1, "  step ", progress_.step, '/', total, "  loss ",
              std::setprecision(4), loss, "  ", std::llround(samples_per_second()), " samples/s");
    }
    if (group_.leads()) {
      task::report(metrics, progress_.step);
      task::progress(static_cast<double>(progress_.step) / total);
    }
    return metrics;
  }

  /// Another thread writes and announces it. There is one at a time, so they arrive in order, and a
  /// slow disk holds training back instead of filling the memory.
  void checkpoint(const task::Metrics& metrics) {
    if (group_.leads() && task::active()) {
      finish_saving();
      const auto write = [this, metrics](const Snapshot& state) {
        task::checkpoint_with([&](const fs::path& folder) { save(state, folder); },
                              state.record.progress.step, metrics);
      };
      saving_ = std::async(std::launch::async, write, snapshot());
    }
    saved_step_ = progress_.step;
  }

  static void require_finite(const char* name, double loss, std::int64_t step) {
    if (!std::isfinite(loss)) {
      throw ml::Error("the ", name, " became ", std::isnan(loss) ? "NaN" : "infinite", " at step ",
                      step, "; lower the parameter 'lr', or scale the data");
    }
  }

  void count_time() {
    const Clock::time_point now = Clock::now();
    progress_.seconds += std::chrono::duration<double>(now - lap_started_).count();
    lap_started_ = now;
  }

  ml::Group& group_;
  Setup setup_;
  Units units_;
  Plan plan_;
  ml::Optimizer optimizer_;
  ml::Replica replica_;
  std::int64_t log_every_;
  std::int64_t checkpoint_every_;
  TestOptions testing_;
  Progress progress_;
  std::vector<at::Tensor> unread_losses_;  ///< Of the last steps, and not yet in `progress_`.
  Json test_score_;                        ///< Null until the run is complete.
  std::int64_t saved_step_ = 0;
  bool stopping_ = false;  ///< As all ranks have agreed; a signal reaches each in its own time.
  std::optional<ml::Batches> batches_;  ///< Of the current epoch, once they are needed.
  Clock::time_point lap_started_;
  std::future<void> saving_;  ///< Last: its destructor waits for a thread that uses the others.
};

void choose_schedule(Params& params, const std::optional<Checkpoint>& start) {
  const bool fine_tunes = params.find<bool>("fine_tune") == true;
  if (fine_tunes && !params.has("epochs") && !params.has("steps")) {
    params.set("epochs", fine_tuning_epochs);
  }
  if (params.has("optimizer")) {
    return;
  }
  const Json data = params.has("data") ? params.json("data") : setup_of(start)["data"];
  const std::string source = data.is_null() ? "" : data.as<std::string>();
  // Adadelta needs no tuning, but takes thousands of steps to move a weight as far as 3.
  const char* const usual = source == "line" ? "sgd" : "adadelta";
  params.set("optimizer", fine_tunes || ml::is_image_folder(source) ? "adamw" : usual);
}

}  // namespace

Json train(const Invocation& invocation) {
  Params params = invocation.params;
  ml::Group group = join_ranks(params);
  const std::optional<Checkpoint> start = find_start(params);
  const bool saves_copy = invocation.save_to && group.leads();
  if (saves_copy) {
    fs::create_directories(*invocation.save_to);
  }

  params = with_defaults_for(start, params);
  choose_schedule(params, start);
  Trainer trainer(params, start, group);
  if (start) {
    trainer.start_from(*start);
  }
  trainer.align_ranks(params, start);

  ml::keep_freed_memory();
  task::catch_stop();  // Until now there was nothing to save.
  if (params.get<bool>("profile")) {
    const fs::path trace =
        task::output_dir() /
        (group.leads() ? "trace.json" : ml::concat("trace-", group.rank(), ".json"));
    fs::create_directories(trace.parent_path());
    ml::profile(trace, [&] { trainer.run(profiled_steps); });
    ml::say("Wrote a profile to ", trace.string());
  }
  trainer.run(unlimited);
  trainer.test();

  if (saves_copy) {
    trainer.save(trainer.snapshot(), *invocation.save_to);
  }
  if (!trainer.finished()) {
    trainer.checkpoint_unsaved();
    std::raise(SIGTERM);  // A rank that only heard of the stop from another exits as that one does.
  }
  trainer.finish_saving();
  group.leave();
  return trainer.finished() ? trainer.result() : Json();
}

}  // namespace jobq::training
