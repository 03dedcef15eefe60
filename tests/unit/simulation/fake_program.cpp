#include "tests/unit/simulation/fake_program.hpp"

#include <array>
#include <csignal>
#include <format>
#include <utility>

namespace jobq::simulation {

void FakeProgram::advance() {
  Dice& dice = stage_.dice;
  set_idle(false);
  if (const auto stop = keepers_.stops.find(id_);
      stop != keepers_.stops.end() && (stop->second.at_once || dice.one_in(2))) {
    end(stop->second.reason, {.signal = SIGKILL, .intervention = stop->second.reason});
    return;
  }
  if (stage_.are_programs_endless) {
    return;
  }
  if (stage_.strikes(150)) {
    stage_.referee.saw("dead keeper");
    keepers_.kill_keeper(id_);
    return;
  }
  switch (dice.below(6)) {
    case 0:
    case 1:
      emit(new_mark());
      break;
    case 2:
      save_checkpoint();
      break;
    case 3:
      emit(std::format(R"("result": {{"mark": {}}})", ++stage_.last_mark));
      set_idle(has_ranks() && stage_.strikes(4));
      break;
    default:
      stage_.strikes(2 * record_.start.needs.processes()) ? fail() : succeed();
  }
}

std::string FakeProgram::new_mark() {
  return std::format(R"("metrics": {{"mark": {}}})",
                     record_.marks.emplace_back(++stage_.last_mark));
}

void FakeProgram::emit(const std::string& members) {
  keepers_.emit(id_, "{" + members + "}");
}

void FakeProgram::write_own_file(const fs::path& folder) const {
  fs::create_directories(folder);
  write_file(folder / std::to_string(id_.rank), "");
}

void FakeProgram::save_checkpoint() {
  const fs::path staged = fs::path(order().staging) / std::to_string(++checkpoints_);
  write_own_file(staged);
  // Relative, as an event's offset must not depend on where the queue is.
  emit(std::format(R"("checkpoint": "{}", "part": {}, {})",
                   staged.lexically_relative(order().cwd).string(), has_ranks(), new_mark()));
}

void FakeProgram::set_idle(bool is_idle) {
  if (std::exchange(is_idle_, is_idle) != is_idle) {
    keepers_.report_idleness(id_, {.idle_ms = is_idle ? 1000 : 0});
  }
}

void FakeProgram::fail() {
  constexpr std::array bad{Outcome::failed, Outcome::failed, Outcome::timeout,
                           Outcome::oom,    Outcome::lost,   Outcome::stopped};
  const Outcome outcome = stage_.dice.pick(bad);
  end(outcome, {.code = stage_.dice.between(1, 2),
                .intervention = outcome == Outcome::failed ? Outcome::succeeded : outcome,
                .detail = "it went wrong"});
}

void FakeProgram::succeed() {
  // Ranks that disagree on the number of checkpoints fail, so most are brought to the same.
  while (has_ranks() && checkpoints_ < 2) {
    save_checkpoint();
  }
  write_own_file(order().output);
  const bool spawns = !stage_.is_calm && stage_.dice.one_in(5);
  if (spawns) {
    emit(R"("spawn": )" + stage_.workload.children());
  }
  end(spawns ? Outcome::spawned : Outcome::succeeded,
      {.code = 0, .is_plain = !fs::exists(order().events)});
}

void FakeProgram::end(Outcome outcome, workers::Exit exit) {
  record_.outcome = outcome;
  exit.at_ms = stage_.clock.now().time_since_epoch().count();
  keepers_.end(id_, exit);
}

}  // namespace jobq::simulation
