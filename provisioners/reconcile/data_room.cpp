#include "provisioners/reconcile/data_room.hpp"

#include <algorithm>
#include <format>
#include <iterator>
#include <ranges>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "provisioners/providers/cloud/rental.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::provisioners {
namespace {

/// The pool destroys no machine meanwhile, so what has not been counted by then is taken to fit.
constexpr std::chrono::seconds longest_count{20};

/// Any machine of the pool may get any of the tasks that are first in line.
std::vector<TaskId> tasks_served_by(const Situation& situation,
                                    const store::MachinePurpose& purpose) {
  if (purpose.task) {
    return {*purpose.task};
  }
  std::vector<TaskId> tasks;
  for (const store::ReadyClass& line : situation.demand.lines) {
    if (line.class_id == purpose.class_id) {
      std::ranges::copy(line.tasks | std::views::take(situation.pool.scaling.max),
                        std::back_inserter(tasks));
    }
  }
  return tasks;
}

std::int64_t count_bytes(protocol::DataWalk walk, Millis until) {
  std::int64_t bytes = 0;
  for (auto entry = walk.next(); entry && system_clock().uptime() < until; entry = walk.next()) {
    bytes += entry->size + 2048;  // The last block of a file is half empty, on average.
  }
  return bytes;
}

}  // namespace

DataRoom::DataRoom(store::Store& store, const Situation& situation,
                   const store::MachinePurpose& purpose)
    : pool_(situation.pool.name),
      disk_(std::int64_t{whole_gigabytes(situation.pool.rental.disk.value_or(usual_disk))} << 30) {
  if (!situation.pool.is_rented) {
    return;
  }
  left_out_ = protocol::inodes_of_queue(store.paths(), store.storage());
  for (const TaskId task : tasks_served_by(situation, purpose)) {
    std::set<std::string> sources;
    for (const auto& [key, source] : store::data_of(store.database(), task)) {
      if (source.starts_with('/')) {
        sources.insert(source);
      }
    }
    if (!sources.empty()) {
      tasks_.try_emplace(std::move(sources), task);
    }
  }
}

void DataRoom::require() const {
  constexpr std::int64_t kept_free = 256 << 20;  // See DiskSpace::floor.
  const Millis until = system_clock().uptime() + longest_count;
  for (const auto& [sources, task] : tasks_) {
    std::int64_t bytes = kept_free;
    for (const std::string& source : sources) {
      bytes += count_bytes(protocol::DataWalk(source, left_out_), until);
    }
    if (bytes > disk_) {
      throw UserError(std::format(
          "the data of task {0} needs a disk of more than {1}, and the pool's is {2}; raise it "
          "with 'jq pool set {3} --disk SIZE', or run 'jq hold {0}'",
          task, format_size(bytes), format_size(disk_), pool_));
    }
  }
}

}  // namespace jobq::provisioners
