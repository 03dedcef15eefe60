#include "queue/store/read/listing.hpp"

#include <limits>
#include <string_view>

#include "base/text.hpp"
#include "queue/store/columns.hpp"

namespace jobq::store {
namespace {

constexpr std::string_view condition = R"sql(
    t.id IS NOT NULL
    AND (:state IS NULL OR t.state = :state)
    AND (:group IS NULL OR t.group_name = :group)
    AND (:parent IS NULL OR t.parent = :parent)
    AND (NOT :without_children OR t.parent IS NULL)
    AND (:after IS NULL OR
         EXISTS (SELECT 1 FROM jq_dependency WHERE task = t.id AND depends_on = :after))
    AND (:before IS NULL OR
         EXISTS (SELECT 1 FROM jq_dependency WHERE task = :before AND depends_on = t.id))
    AND (:pattern IS NULL OR
         concat_ws(' ', t.name, t.group_name, t.job, t.command, t.params, t.tags)
           LIKE :pattern ESCAPE '\'))sql";

/// Commands and parameters are kept as JSON, so what stands between words may match anything.
std::string pattern_for(std::string_view text) {
  std::string pattern = "%";
  for (const char letter : text) {
    if (letter == ' ' || letter == '=') {
      pattern += '%';
      continue;
    }
    if (letter == '%' || letter == '_' || letter == '\\') {
      pattern += '\\';
    }
    pattern += letter;
  }
  return pattern + '%';
}

bool is_rare(Database& db, TaskState state) {
  return db.exists("SELECT 1 FROM jq_tally WHERE state = :state AND tasks < :few",
                   {{":state", state}, {":few", most_searched / 5}});
}

/// Queries that each read ids in order from one stretch of an index, and that end in the name of
/// the id's column. Between them they give every task that matches.
std::vector<std::string> sources_for(Database& db, const TaskFilter& filter) {
  if (filter.before) {
    return {"SELECT DISTINCT depends_on AS id FROM jq_dependency WHERE task = :before AND id"};
  }
  if (filter.after) {
    return {"SELECT DISTINCT task AS id FROM jq_dependency WHERE depends_on = :after AND id"};
  }
  std::vector<std::string> sources;
  if (filter.parent && !(filter.state && is_rare(db, *filter.state))) {
    for (const char spent : {'0', '1', '2'}) {
      sources.push_back(std::string("SELECT id FROM jq_task INDEXED BY jq_task_by_parent "
                                    "WHERE parent = :parent AND spent = ") +
                        spent + " AND id");
    }
  } else if (!filter.group.empty()) {
    for (const std::string_view state : names_of<TaskState>) {
      if (!filter.state || state == name_of(*filter.state)) {
        sources.push_back(
            "SELECT id FROM jq_task INDEXED BY jq_task_by_group "
            "WHERE group_name = :group AND state = '" +
            std::string(state) + "' AND id");
      }
    }
  } else if (filter.state) {
    sources.emplace_back(
        "SELECT id FROM jq_task INDEXED BY jq_task_by_state WHERE state = :state AND id");
  } else {
    sources.emplace_back("SELECT id FROM jq_task WHERE id");
  }
  return sources;
}

std::string expression_for(TaskOrder::Key key) {
  switch (key) {
    case TaskOrder::Key::name:
      return "lower(coalesce(t.name, t.job, t.command))";
    case TaskOrder::Key::state:
      return "t.state";
    case TaskOrder::Key::started:
      return "t.started_at_ms";
    case TaskOrder::Key::duration:
      return "coalesce(t.finished_at_ms, given.now) - t.started_at_ms";
    case TaskOrder::Key::param:
      return "(SELECT p.value FROM json_each(t.params) AS p WHERE p.key = given.name)";
    case TaskOrder::Key::score:
      break;
  }
  return R"sql(coalesce(
      (SELECT r.value FROM json_each(t.result) AS r WHERE r.key = given.name),
      (SELECT m.value FROM jq_metric AS m WHERE m.task = t.id AND m.name = given.name AND m.rank = 0
       ORDER BY m.step DESC, m.id DESC LIMIT 1)))sql";
}

}  // namespace

Found find_tasks(Store& store, const TaskFilter& filter, const Walk& walk, std::size_t limit) {
  Database& db = store.database();
  std::vector<std::string> sources = sources_for(db, filter);
  for (std::string& source : sources) {
    source += walk.newest_first ? " < :from" : " > :from";
  }
  // SQLite merges the sources as it goes, so it reads no more of them than we do.
  const std::string sql = "SELECT source.id, " + std::string(condition) + " AS matches FROM (" +
                          join(sources, " UNION ALL ") + " ORDER BY id" +
                          (walk.newest_first ? " DESC" : "") +
                          " LIMIT :most) AS source LEFT JOIN jq_task AS t ON t.id = source.id";
  const std::string pattern = filter.text.empty() ? "" : pattern_for(filter.text);
  const TaskId end = walk.newest_first ? std::numeric_limits<TaskId>::max() : 0;
  Rows row = db.query(sql, {{":state", filter.state},
                            {":group", null_if_empty(filter.group)},
                            {":parent", filter.parent},
                            {":without_children", filter.without_children},
                            {":after", filter.after},
                            {":before", filter.before},
                            {":pattern", null_if_empty(pattern)},
                            {":from", walk.from.value_or(end)},
                            {":most", most_searched + 1}});
  Found found;
  for (std::int64_t searched = 1; row.next(); ++searched) {
    if (row.flag("matches")) {
      if (found.ids.size() == limit) {
        found.next = found.ids.back();
        break;
      }
      found.ids.push_back(row.integer("id"));
    }
    if (searched > most_searched) {
      found.next = row.integer("id");
    }
  }
  return found;
}

std::vector<TaskId> sort_tasks(Store& store, const std::vector<TaskId>& tasks,
                               const TaskOrder& order) {
  const std::string sql = "WITH keyed AS MATERIALIZED (SELECT t.id, " + expression_for(order.key) +
                          R"sql( AS value
        FROM (SELECT :name AS name, :now AS now) AS given
        CROSS JOIN json_each(:ids) AS chosen CROSS JOIN jq_task AS t ON t.id = chosen.value)
      SELECT id FROM keyed
      ORDER BY coalesce(value IN ('NaN', 'Infinity', '-Infinity', 9e999, -9e999), 2), value)sql" +
                          (order.descending ? " DESC" : "") + ", id";
  return store.database().integers(
      sql, {{":name", order.name}, {":now", store.clock().now()}, {":ids", to_column(tasks)}});
}

}  // namespace jobq::store
