#include "queue/store/read/watch.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {

Watch::Watch(Store& store, const Selection& selection) : store_(store) {
  const Snapshot snapshot(store.database());
  if (is_by_state_alone(selection) && selection.states.empty()) {
    runs_.push_back({.first = 1, .last = last_task_id(store.database())});
    size_ = total_of(count_tasks(store, selection));
  } else {
    add(read_ids(store, selection));
  }
}

Watch::Watch(Store& store, const std::vector<TaskId>& ids) : store_(store) {
  add(ids);
}

void Watch::add(const std::vector<TaskId>& ids) {
  for (const TaskId id : ids) {
    if (runs_.empty() || runs_.back().last + 1 != id) {
      runs_.push_back({.first = id});
    }
    runs_.back().last = id;
  }
  size_ += std::ssize(ids);
}

std::vector<TaskId> Watch::take_ended() {
  std::vector<TaskId> ended;
  for (Run run : std::exchange(runs_, {})) {
    if (!has_unfinished(run)) {
      std::ranges::copy(std::views::iota(run.first, run.last + 1), std::back_inserter(ended));
      continue;
    }
    for (const TaskId id :
         store_.database().integers(R"sql(
             SELECT id FROM jq_task INDEXED BY jq_task_by_state
             WHERE state IN ('succeeded', 'failed', 'cancelled', 'skipped')
               AND id BETWEEN :first AND :last ORDER BY id)sql",
                                    {{":first", run.first}, {":last", run.last}})) {
      if (run.first < id) {
        runs_.push_back({.first = run.first, .last = id - 1});
      }
      ended.push_back(id);
      run.first = id + 1;
    }
    if (run.first <= run.last) {
      runs_.push_back(run);
    }
  }
  size_ -= std::ssize(ended);
  unfinished_ = 0;
  return ended;
}

bool Watch::has_unfinished(const Run& run) {
  return store_.database().exists(R"sql(
      SELECT 1 FROM jq_task INDEXED BY jq_task_by_state
      WHERE state IN ('held', 'waiting', 'ready', 'running') AND id BETWEEN :first AND :last)sql",
                                  {{":first", run.first}, {":last", run.last}});
}

bool Watch::have_all_ended() {
  const Snapshot snapshot(store_.database());
  if (!skip_ended_runs()) {
    return false;
  }
  // A task that was seen to end may have been retried since.
  unfinished_ = 0;
  return skip_ended_runs();
}

bool Watch::skip_ended_runs() {
  for (; unfinished_ < runs_.size(); ++unfinished_) {
    if (has_unfinished(runs_[unfinished_])) {
      return false;
    }
  }
  return true;
}

std::int64_t Watch::Census::ended() const {
  return total_of({counts.lower_bound(TaskState::succeeded), counts.end()});
}

Watch::Census Watch::census() {
  Database& db = store_.database();
  const Snapshot snapshot(db);
  Census census;
  for (const Run& run : runs_) {
    // Only the rows of skipped and running tasks are read; the rest is counted in the index.
    Rows row = db.query(R"sql(
        SELECT t.state, count(*) AS tasks,
               sum(CASE WHEN t.state = 'skipped' THEN unneeded END) AS unneeded,
               sum(CASE WHEN t.state = 'running' THEN round(progress * 1e6) END) AS millionths
        FROM jq_task AS t INDEXED BY jq_task_by_state
        WHERE t.state IN (SELECT state FROM jq_tally) AND id BETWEEN :first AND :last
        GROUP BY t.state)sql",
                        {{":first", run.first}, {":last", run.last}});
    while (row.next()) {
      census.counts[row.named<TaskState>("state")] += row.integer("tasks");
      census.unneeded += row.integer("unneeded");
      census.progress += static_cast<double>(row.integer("millionths")) / 1e6;
    }
  }
  return census;
}

std::vector<TaskId> Watch::first_in(TaskState state, std::size_t limit) {
  const Snapshot snapshot(store_.database());
  std::vector<TaskId> found;
  for (auto run = runs_.begin(); run != runs_.end() && found.size() < limit; ++run) {
    const std::vector<TaskId> more = store_.database().integers(R"sql(
        SELECT id FROM jq_task INDEXED BY jq_task_by_state
        WHERE state = :state AND id BETWEEN :first AND :last AND NOT unneeded
        ORDER BY id LIMIT :limit)sql",
                                                                {{":state", state},
                                                                 {":first", run->first},
                                                                 {":last", run->last},
                                                                 {":limit", limit - found.size()}});
    found.insert(found.end(), more.begin(), more.end());
  }
  return found;
}

}  // namespace jobq::store
