#include "tests/unit/simulation/run_referee.hpp"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "queue/model/blame.hpp"

namespace jobq::simulation {

void RunReferee::note_sent(const protocol::Start& start, WorkerId worker) {
  records_.try_emplace(start.id, RunRecord{.start = start, .worker = worker});
}

void RunReferee::note_executed(const RunId& run) {
  require(!std::exchange(record_of(run).was_executed, true), "one attempt ran twice", run.task);
}

void RunReferee::check_room(const std::vector<RunId>& running, Capacity left) const {
  std::map<std::string, int> gpu_millis;
  for (const RunId& id : running) {
    const protocol::Start& start = records_.at(id).start;
    left.cpus -= start.needs.cpus;
    left.memory -= start.needs.memory;
    require(left.cpus >= 0 && left.memory >= 0, "it runs where there is no room", id.task);
    require(std::ssize(start.gpus) == start.needs.devices(), "it lacks a GPU", id.task);
    for (const std::string& gpu : start.gpus) {
      gpu_millis[gpu] += start.needs.millis_per_device();
      require(gpu_millis[gpu] <= whole_gpu, "its GPU is given twice", id.task);
    }
  }
}

void RunReferee::check_end(const RunId& run, const protocol::RunEnd& end, bool was_open) {
  RunRecord& record = record_of(run);
  require(record.was_executed || !is_clean(end.outcome), "it succeeded without running", run.task);
  if (!record.was_executed || without_spool_.contains(record.worker)) {
    return;
  }
  record.is_delivered = true;
  if (!was_open) {
    return;
  }
  require(end.outcome == record.outcome, "its worker reported another outcome than it had",
          run.task);
  for (const int mark : record.marks) {
    require(db_.exists("SELECT 1 FROM sim_recorded WHERE mark = :mark", {{":mark", mark}}),
            "an event that it wrote was not recorded", run.task);
  }
}

bool RunReferee::is_all_delivered() const {
  return std::ranges::all_of(records_ | std::views::values, [&](const RunRecord& record) {
    return !record.was_executed || record.is_delivered || is_gone(record.worker);
  });
}

void RunReferee::excuse_undelivered() {
  for (const auto& [id, record] : records_) {
    if (record.was_executed && !record.is_delivered) {
      referee_.excuse_litter(id.task);
    }
  }
}

}  // namespace jobq::simulation
