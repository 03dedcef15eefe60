#include "tests/unit/simulation/fake_worker.hpp"

#include <algorithm>
#include <string>

namespace jobq::simulation {

using enum FakeRun::Phase;

Request FakeWorker::next_request() {
  is_waiting_ = true;
  is_leaving_ = is_stopping_ && std::ranges::all_of(runs_, [](const auto& entry) {
                  return entry.second.phase() == over;
                });
  Request request{.worker = id_,
                  .sequence = ++sequence_,
                  .paused = is_stopping_ || stage_.strikes(30) ? "it is paused" : "",
                  .leaving = is_leaving_};
  for (auto& [id, run] : runs_) {
    request.runs.push_back(run.report());
  }
  if (!hello_.capacity.gpus.empty() && stage_.strikes(20)) {
    request.unavailable_gpus = {hello_.capacity.gpus.front().id};
  }
  return request;
}

bool FakeWorker::awaits(const Request& request) const {
  return is_waiting_ && request.worker == id_ && request.sequence == sequence_;
}

void FakeWorker::accept(const Reply& reply) {
  is_waiting_ = false;
  require(is_leaving_ || !reply.refused, "a worker that lives was refused");
  if (is_leaving_) {
    has_left_ = true;
    runs_.clear();
    return;
  }
  for (auto run = runs_.begin(); run != runs_.end();) {
    run = run->second.acknowledge() ? runs_.erase(run) : std::next(run);
  }
  obey(reply);
  if (is_stopping_ || (reply.draining && runs_.empty())) {
    stop();
  }
  if (reply.has_trash) {
    empty_trash(stage_.store);
  }
  check_room();
}

void FakeWorker::obey(const Reply& reply) {
  for (const Start& start : reply.starts) {
    require(runs_.try_emplace(start.id, stage_, start).second,
            "it was given to a worker that has it", start.id.task);
  }
  for (const Launch& launch : reply.launches) {
    if (FakeRun& run = runs_.at(launch.id); run.phase() == awaiting_launch) {
      run.execute();
    }
  }
  for (const Stop& stop : reply.stops) {
    runs_.at(stop.id).stop(stop.stale ? Outcome::lost : Outcome::cancelled, stop.stale);
  }
}

void FakeWorker::work() {
  for (auto& [id, run] : runs_) {
    if (!stage_.dice.one_in(4)) {
      run.advance();
    }
  }
  check_room();
}

void FakeWorker::stop() {
  is_stopping_ = true;
  for (auto& [id, run] : runs_) {
    run.stop(Outcome::stopped, false);
  }
}

void FakeWorker::check_room() const {
  Capacity left = hello_.capacity;
  std::map<std::string, int> gpu_millis;
  for (const auto& [id, run] : runs_) {
    if (run.phase() != running) {
      continue;
    }
    const Needs& needs = run.start().needs;
    left.cpus -= needs.cpus;
    left.memory -= needs.memory;
    require(left.cpus >= 0 && left.memory >= 0, "it runs where there is no room", id.task);
    require(std::ssize(run.start().gpus) == needs.devices(), "it lacks a GPU", id.task);
    for (const std::string& gpu : run.start().gpus) {
      gpu_millis[gpu] += needs.millis_per_device();
      require(gpu_millis[gpu] <= whole_gpu, "its GPU is given twice", id.task);
    }
  }
}

}  // namespace jobq::simulation
