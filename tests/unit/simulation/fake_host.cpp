#include "tests/unit/simulation/fake_host.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

namespace jobq::simulation {

FakeHost::FakeHost(Stage& stage, protocol::Hello hello, std::optional<MachineId> machine)
    : stage_(stage),
      hello_(std::move(hello)),
      machine_(machine),
      spools_(stage.store.paths().spools() += hello_.home),
      gpu_locks_(spools_.parent_path() / ("gpu-locks-" + hello_.name)) {
  fs::create_directories(spools_);
  fs::create_directories(gpu_locks_);
}

void FakeHost::start_worker() {
  ++hello_.process.pid;
  WorkerRig::Setup setup{
      .id = line_.join(hello_, machine_),
      .spools = spools_,
      .gpu_locks = gpu_locks_,
      .line = [this](const protocol::Request& request) { return line_.exchange(request); }};
  for (const Gpu& gpu : hello_.capacity.gpus) {
    setup.gpus.push_back(gpu.id);
  }
  rig_ = std::make_unique<WorkerRig>(stage_.store, stage_.clock, setup);
  rig_->keepers.before_start = [this](const RunId& id) { start_program(id); };
  rig_->start();
}

void FakeHost::run_worker() {
  if (!rig_) {
    if (!line_.is_cut()) {
      start_worker();
    }
    return;
  }
  if (stage_.lasts_until(frozen_until_)) {
    return;
  }
  ManualLoop& loop = rig_->loop;
  if (stage_.dice.one_in(2)) {
    loop.make_readable();
  }
  loop.turn();
  // While a request, a reply or some file work is on its way, the tasks and the queue go on.
  while (!stage_.strikes(6) && loop.advance(workers::EventLoop::Lane::files)) {
  }
  for (int legs = 2; legs > 0 && !stage_.strikes(4); --legs) {
    loop.advance(workers::EventLoop::Lane::queue);
  }
  if (loop.has_stopped()) {
    require(programs_.empty(), "a worker left while a task ran");
    end_worker();
  }
}

void FakeHost::start_program(const RunId& id) {
  if (stage_.strikes(60)) {
    stage_.referee.saw("failed start");
    throw std::runtime_error("cannot fork");
  }
  stage_.runs.note_executed(id);
  programs_.try_emplace(id, stage_, rig_->keepers, id);
  std::vector<RunId> running;
  running.reserve(programs_.size());
  for (const auto& [other, program] : programs_) {
    running.push_back(other);
  }
  stage_.runs.check_room(running, hello_.capacity);
}

void FakeHost::run_programs() {
  for (auto& [id, program] : programs_) {
    if (!stage_.dice.one_in(4)) {
      program.advance();
    }
  }
  std::erase_if(programs_,
                [&](const auto& entry) { return !rig_->keepers.running.contains(entry.first); });
  gpu_in_other_hands_ = File();
  if (rig_ && !hello_.capacity.gpus.empty() && stage_.strikes(20)) {
    gpu_in_other_hands_ =
        File::open(rig_->gpus.use_lock(hello_.capacity.gpus.front().id), O_RDONLY | O_CREAT);
    require(gpu_in_other_hands_.try_lock(LOCK_SH), "a worker has kept a GPU's lock to itself");
  }
}

void FakeHost::suffer() {
  if (!rig_) {
    return;
  }
  const Millis outage = hello_.lease * stage_.dice.between(1, 8) / 4;
  const int kind = stage_.dice.below(15);
  if (kind < 3) {
    rig_->loop.signal();
  } else if (kind < 7) {
    kill_worker();
  } else if (kind < 11) {
    line_.cut_for(outage);
  } else if (kind < 14) {
    stage_.referee.saw("frozen worker");
    frozen_until_ = stage_.clock.uptime() + outage;
  } else {
    stage_.referee.saw("purged spool");
    fs::remove(rig_->workplace.spool.no_inputs());
  }
}

void FakeHost::kill_worker() {
  if (stage_.dice.one_in(3)) {
    stage_.referee.saw("lost spool");
    stage_.runs.note_lost_spool(rig_->workplace.worker);
    rig_->workplace.spool.remove();
  } else if (stage_.dice.one_in(2)) {
    line_.cut_for(2 * hello_.lease);  // The host restarts.
  }
  end_worker();
}

void FakeHost::end_worker() {
  stage_.runs.note_gone(rig_->workplace.worker);
  programs_.clear();
  rig_.reset();
  frozen_until_ = {};
}

bool FakeHost::is_at_rest() const {
  return line_.is_empty() &&
         std::ranges::none_of(workers::Spool::owners(spools_),
                              [&](WorkerId owner) { return stage_.runs.is_gone(owner); });
}

}  // namespace jobq::simulation
