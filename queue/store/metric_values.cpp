#include "queue/store/metric_values.hpp"

#include <limits>

namespace jobq::store {

double metric_value(const Rows& row) {
  const Rows::Cell cell = row.cell(0);
  const double* number = std::get_if<double>(&cell);
  return number ? *number : std::numeric_limits<double>::quiet_NaN();
}

std::optional<double> last_value(Database& db, TaskId task, const std::string& name) {
  const Bindings series = {{":task", task}, {":name", name}};
  Rows furthest = db.query(R"sql(
      SELECT value, attempt < (SELECT attempt FROM jq_task WHERE id = :task) AS is_earlier
      FROM jq_metric WHERE task = :task AND name = :name AND rank = 0
      ORDER BY step DESC, id DESC LIMIT 1)sql",
                           series);
  if (!furthest.next()) {
    return std::nullopt;
  }
  if (!furthest.flag("is_earlier")) {
    return metric_value(furthest);
  }
  // An abandoned attempt may have got further than the one that counts. No index has this order.
  Rows latest = db.query(R"sql(
      SELECT value FROM jq_metric WHERE task = :task AND name = :name AND rank = 0
      ORDER BY attempt DESC, step DESC, id DESC LIMIT 1)sql",
                         series);
  return latest.next() ? std::optional(metric_value(latest)) : std::nullopt;
}

}  // namespace jobq::store
