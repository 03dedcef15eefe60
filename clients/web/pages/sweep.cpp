#include "clients/web/pages/sweep.hpp"

#include "clients/display/formats.hpp"
#include "clients/display/sweeps.hpp"
#include "clients/web/pages/pieces.hpp"

namespace jobq::web {
namespace {

Data leader_row(const Visit& visit, const display::Standing::Leader& leader,
                const JsonValue& space) {
  // It may have been pruned.
  const std::vector<store::ViewRow> task = store::read_tasks(visit.store, {&leader.id, 1});
  const auto value_of = [&](const JsonValue& dimension) {
    const JsonValue* value = leader.params.find(dimension.key);
    return value ? brief(value->word(), 40) : "";
  };
  return {{"id", leader.id},
          {"url", task_url(leader.id).str()},
          {"score", display::format_number(leader.score)},
          {"params", list_of(space.items, value_of)},
          {"is_kept", leader.keeps_checkpoints},
          {"duration",
           task.empty() ? "" : display::describe_run_time(task[0], visit.store.clock().now())}};
}

}  // namespace

Data sweep_overview(const Visit& visit, const store::ViewRow& sweep) {
  const display::Standing standing = display::read_standing(visit.store, sweep);
  const JsonValue& space = display::member_of(sweep["params"], "space");
  const Url trials = list_url().with("parent", visit.id);
  const auto count = [&](std::int64_t number, TaskState state) -> Data {
    return {{"count", grouped_digits(number)},
            {"url", number > 0 ? trials.with("state", name_of(state)).str() : ""}};
  };
  const Instant changed_at = sweep.time("finished_at").value_or(visit.store.clock().now());
  return {{"metric", brief(standing.metric, 60)},
          {"maximises", display::goal_of(sweep).maximise},
          {"total", grouped_digits(standing.total)},
          {"ended", grouped_digits(standing.ended())},
          {"unfinished", standing.unfinished},
          {"succeeded", count(standing.succeeded, TaskState::succeeded)},
          {"stopped", count(standing.stopped, TaskState::skipped)},
          {"failed", count(standing.failed, TaskState::failed)},
          {"why_ended", brief(standing.why_ended)},
          {"trials_url", trials.str()},
          {"names", list_of(space.items, [](const JsonValue& one) { return brief(one.key, 40); })},
          {"leaders", list_of(standing.leaders,
                              [&](const display::Standing::Leader& leader) {
                                return leader_row(visit, leader, space);
                              })},
          {"version", changed_at.time_since_epoch().count()}};
}

}  // namespace jobq::web
