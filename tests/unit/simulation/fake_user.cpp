#include "tests/unit/simulation/fake_user.hpp"

#include <algorithm>

#include "queue/intake/spawn.hpp"
#include "queue/store/tasks/batch.hpp"
#include "queue/store/tasks/control.hpp"
#include "queue/store/upkeep/prune.hpp"

namespace jobq::simulation {
namespace {

/// The queue is kept small, since all of it is checked after each step.
constexpr int most_unfinished = 20;
constexpr int most_ended = 15;

constexpr const char* unfinished = "finished_at_ms IS NULL";
constexpr const char* ended = "finished_at_ms IS NOT NULL";

std::int64_t count_tasks(Stage& stage, const std::string& condition) {
  return stage.store.database().integer("SELECT count(*) FROM jq_task WHERE " + condition).value();
}

void add(Stage& stage, const std::string& batch) {
  const std::vector<TaskSpec> specs =
      intake::read_spawn(batch, {.cwd = "/"}, stage.store.storage());
  const std::int64_t before = count_tasks(stage, "1");
  const bool is_added = stage.referee.attempt(
      [&] {
        store::enqueue(stage.store, {.cwd = "/"}, [&](const store::TaskSink& sink) {
          for (std::size_t index = 0; index < specs.size(); ++index) {
            sink(specs[index], index + 1);
          }
        });
      },
      stage.failing_write());
  require(count_tasks(stage, "1") == before + (is_added ? std::ssize(specs) : 0),
          "part of a batch was added");
}

void cancel(Stage& stage, const Selection& selection) {
  const std::vector<TaskId> family = stage.referee.unfinished_family(selection.ids);
  store::cancel_tasks(stage.store, selection);
  stage.referee.note_cancelled(family);
}

void stop(Stage& stage, const Selection& selection) {
  const std::vector<TaskId> family = stage.referee.unfinished_family(selection.ids);
  store::stop_tasks(stage.store, selection);
  stage.referee.note_stopped(family);
}

void requeue(Stage& stage, const Selection& selection) {
  store::requeue_tasks(stage.store, selection);
}

void retry(Stage& stage, const Selection& selection) {
  store::retry_tasks(stage.store, selection, {.fresh = stage.dice.one_in(3), .succeeded = true});
  stage.referee.excuse("retry");
}

void edit(Stage& stage, const Selection& selection) {
  store::edit_tasks(stage.store, selection, [&](TaskId, store::TaskSettings& settings) {
    ++settings.priority;
    if (stage.dice.one_in(3)) {
      settings.needs = {.pool = settings.needs.pool, .ranks = stage.dice.below(3)};
    } else if (stage.dice.one_in(3)) {
      settings.delay = std::chrono::seconds(2);
    }
  });
}

void hold(Stage& stage, const Selection& selection) {
  store::hold_tasks(stage.store, selection);
}

void release(Stage& stage, const Selection& selection) {
  store::release_tasks(stage.store, selection);
}

void change(Stage& stage, const char* condition, void (*command)(Stage&, const Selection&)) {
  const Selection selection{.ids = stage.workload.some_tasks(2, condition)};
  if (!selection.ids.empty()) {
    stage.referee.attempt([&] { command(stage, selection); }, stage.failing_write());
  }
}

void prune(Stage& stage) {
  store::prune_tasks(stage.store, {.ids = stage.workload.some_tasks(most_ended)}, {});
  stage.referee.excuse("prune");
}

void drain(Stage& stage) {
  const std::vector<WorkerId> workers = stage.store.database().integers(
      "SELECT id FROM jq_worker WHERE state IN ('live', 'draining') ORDER BY id");
  if (!workers.empty() && stage.strikes(2)) {
    const WorkerId worker = stage.dice.pick(workers);
    store::set_draining(stage.store, {worker}, !stage.dice.one_in(3));
  }
}

}  // namespace

TaskId add_urgent_task(Stage& stage, int priority) {
  add(stage, stage.workload.urgent_task(priority));
  return stage.store.database().integer("SELECT max(id) FROM jq_task").value();
}

void act_as_user(Stage& stage) {
  switch (stage.dice.below(18)) {
    case 0:
      change(stage, stage.dice.one_in(2) ? unfinished : "state = 'running'", cancel);
      break;
    case 1:
    case 2:
      change(stage, ended, retry);
      break;
    case 3:
      change(stage, unfinished, hold);
      break;
    case 4:
    case 5:
      change(stage, "state = 'held' OR holding", release);
      break;
    case 6:
      change(stage, unfinished, edit);
      break;
    case 7:
      drain(stage);
      break;
    case 8:
      change(stage, "state = 'running'", requeue);
      break;
    case 9:
      change(stage, stage.dice.one_in(2) ? unfinished : "state = 'running'", stop);
      break;
    default:
      if (count_tasks(stage, ended) > most_ended && stage.dice.one_in(2)) {
        prune(stage);
      } else if (count_tasks(stage, unfinished) < most_unfinished) {
        add(stage, stage.workload.batch());
      }
  }
}

}  // namespace jobq::simulation
