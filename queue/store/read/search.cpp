#include "queue/store/read/search.hpp"

#include <limits>
#include <utility>

#include "queue/store/columns.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {
namespace {

constexpr TaskId ids_in_a_step = 5000;

// Parameters and tags are matched as they are shown: lr=0.1.
constexpr std::string_view matching = R"sql(
    WITH wanted (word) AS MATERIALIZED (SELECT lower(value) FROM json_each(:words))
    SELECT id FROM jq_task
    WHERE {selected} AND id BETWEEN :low AND :high AND (:words = '[]' OR NOT EXISTS (
      SELECT 1 FROM wanted WHERE word <> CAST(id AS TEXT) AND NOT instr(
        lower(concat_ws(' ', name, group_name, job, command,
                        replace(replace(concat(params, tags), '":', '='), '"', ''))),
        word))))sql";

}  // namespace

TaskSearch::TaskSearch(Selection selection, TaskState state, const std::vector<std::string>& words,
                       std::size_t limit)
    : selection_(std::move(selection)),
      words_(to_column(words)),
      limit_(limit),
      goes_down_(has_ended(state)),
      next_(goes_down_ ? std::numeric_limits<TaskId>::max() : 0) {
  selection_.states = {state};
}

void TaskSearch::step(Store& store) {
  Database& db = store.database();
  const std::optional<TaskId> first =
      db.integer(goes_down_ ? "SELECT max(id) FROM jq_task WHERE state = :state AND id <= :next"
                            : "SELECT min(id) FROM jq_task WHERE state = :state AND id >= :next",
                 {{":state", selection_.states.front()}, {":next", next_}});
  if (first) {
    const TaskId low = goes_down_ ? *first - ids_in_a_step : *first;
    const TaskId high = low + ids_in_a_step;
    const std::string sql =
        std::string(matching) + " ORDER BY id " + (goes_down_ ? "DESC" : "ASC") + " LIMIT :limit";
    Rows row = query_selection(
        db, sql, selection_,
        {{":words", words_}, {":low", low}, {":high", high}, {":limit", limit_ - found_.size()}});
    while (row.next()) {
      found_.push_back(row.integer("id"));
    }
    next_ = goes_down_ ? low - 1 : high + 1;
  }
  is_done_ = !first || found_.size() == limit_;
}

}  // namespace jobq::store
