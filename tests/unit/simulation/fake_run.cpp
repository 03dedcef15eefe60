#include "tests/unit/simulation/fake_run.hpp"

#include <array>
#include <string>
#include <utility>

namespace jobq::simulation {

FakeRun::FakeRun(Stage& stage, Start start)
    : stage_(stage), start_(std::move(start)), report_{.id = start_.id} {}

void FakeRun::execute() {
  require(stage_.executed.insert(start_.id).second, "one attempt ran twice", start_.id.task);
  phase_ = Phase::running;
  report_.pid = 1;
}

void FakeRun::stop(Outcome reason, bool at_once) {
  if (phase_ == Phase::running) {
    stop_reason_ = reason;
    is_killed_ |= at_once;
    report_.rank_status.stopping |= report_.rank_status.ready && reason == Outcome::stopped;
  } else if (phase_ != Phase::over) {
    end({.outcome = reason});
  }
}

void FakeRun::advance() {
  if (phase_ == Phase::running) {
    run_program();
  } else if (phase_ != Phase::fetching) {
    return;
  } else if (stage_.strikes(30)) {
    end({.outcome = Outcome::lost, .error = "its files did not arrive"});
  } else if (start_.needs.ranks > 0) {
    phase_ = Phase::awaiting_launch;
    report_.rank_status = {.ready = true, .port = 20000};
  } else {
    execute();
  }
}

void FakeRun::run_program() {
  Dice& dice = stage_.dice;
  report_.rank_status.idle_for.reset();
  if (is_killed_ || (stop_reason_ && dice.one_in(2))) {
    end({.outcome = stop_reason_.value()});
    return;
  }
  switch (dice.below(6)) {
    case 0:
    case 1:
      emit(MetricsEvent{.metrics = {{"mark", ++stage_.last_mark}}});
      break;
    case 2:
      save_checkpoint();
      break;
    case 3:
      emit(ResultEvent{"{\"mark\":" + std::to_string(++stage_.last_mark) + "}"});
      if (start_.needs.ranks > 0 && stage_.strikes(4)) {
        report_.rank_status.idle_for = std::chrono::seconds(1);
      }
      break;
    default:
      finish();
  }
}

void FakeRun::emit(decltype(TaskEvent::what) what) {
  events_.push_back({.offset = std::ssize(events_) + 1, .what = std::move(what)});
}

void FakeRun::write_own_file(const std::string& folder) {
  const fs::path path = stage_.storage.resolve(folder);
  fs::create_directories(path);
  write_file(path / std::to_string(start_.id.rank), "");
}

void FakeRun::save_checkpoint() {
  if (start_.needs.ranks > 0) {
    emit(PartEvent{.number = ++parts_});
  }
  const std::string path = Storage::checkpoint(start_.id, std::ssize(events_) + 1);
  write_own_file(path);
  emit(CheckpointEvent{.path = path, .part = parts_});
}

void FakeRun::finish() {
  if (stage_.strikes(2 * start_.needs.processes())) {
    constexpr std::array bad{Outcome::failed, Outcome::failed, Outcome::timeout,
                             Outcome::oom,    Outcome::lost,   Outcome::stopped};
    end({.outcome = stage_.dice.pick(bad),
         .exit_code = stage_.dice.between(1, 2),
         .error = "it went wrong"});
    return;
  }
  // Ranks that disagree on the number of checkpoints fail, so most are brought to the same.
  while (start_.needs.ranks > 0 && parts_ < 2) {
    save_checkpoint();
  }
  write_own_file(Storage::output(start_.id.task));
  if (!stage_.is_calm && stage_.dice.one_in(5)) {
    end({.outcome = Outcome::spawned, .children = stage_.workload.children()});
  } else {
    end({.outcome = Outcome::succeeded});
  }
}

void FakeRun::end(RunEnd end) {
  phase_ = Phase::over;
  report_.end = std::move(end);
}

RunReport FakeRun::report() {
  events_sent_ = events_.size();
  is_end_sent_ = phase_ == Phase::over;
  RunReport report = report_;
  report.events.assign(events_.begin() + static_cast<std::ptrdiff_t>(events_acknowledged_),
                       events_.end());
  return report;
}

bool FakeRun::acknowledge() {
  events_acknowledged_ = events_sent_;
  return is_end_sent_;
}

RunReport FakeRun::remains() const {
  return {.id = start_.id, .events = events_, .end = report_.end};
}

}  // namespace jobq::simulation
