#include "queue/store/read/curves.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <tuple>
#include <utility>

#include "queue/store/read/metrics.hpp"

namespace jobq::store {
namespace {

constexpr std::size_t most_not_finite = 50;

struct Stored {
  /// Its step, or its id where the steps do not tell points apart.
  std::int64_t position = 0;
  std::int64_t id = 0;
  Instant at;
  double value = 0;
};

/// A stretch of the points of one rank's metric, in the order of an index.
struct Track {
  Database& db;
  const CurveRequest& curve;
  std::int64_t first = std::numeric_limits<std::int64_t>::min();
  std::int64_t last = std::numeric_limits<std::int64_t>::max();
  bool is_by_step = true;
  /// What all the points have, unless it is by step.
  std::optional<std::int64_t> step;
  bool only_not_finite = false;

  [[nodiscard]] std::string sql(bool backwards) const {
    return std::format(
        R"sql(
        SELECT value, {0} AS position, id, at_ms FROM jq_metric INDEXED BY {1}
          AND task = :task AND name = :name AND rank = :rank AND {2} IS :step
          AND {0} BETWEEN :first AND :last
        ORDER BY {0} {3})sql",
        is_by_step ? "step" : "id",
        only_not_finite ? "jq_metric_not_finite WHERE value NOT BETWEEN -1e308 AND 1e308"
                        : "jq_metric_by_task WHERE 1",
        is_by_step ? "NULL" : "step", backwards ? "DESC" : "ASC");
  }

  /// The limit is not in the SQL, as SQLite would prepare that again for each call.
  void append(std::vector<Stored>& points, const std::string& query, std::int64_t from,
              std::size_t limit) const {
    Rows row = db.query(query, {{":task", curve.task},
                                {":name", curve.name},
                                {":rank", curve.rank},
                                {":step", step},
                                {":first", from},
                                {":last", last}});
    for (; limit > 0 && row.next(); --limit) {
      points.push_back({.position = row.integer("position"),
                        .id = row.integer("id"),
                        .at = row.time("at_ms"),
                        .value = metric_value(row)});
    }
  }
};

struct Picked {
  std::vector<Stored> points;
  bool is_thinned = false;
};

/// One step down the index for each point that is kept.
Picked pick(const Track& track, std::size_t most) {
  const std::string forwards = track.sql(false);
  std::vector<Stored> points;
  track.append(points, forwards, track.first, most + 1);
  if (points.size() <= most) {
    return {.points = std::move(points)};
  }
  points.resize(1);
  std::vector<Stored> end;
  track.append(end, track.sql(true), track.first, 1);
  const auto first = static_cast<long double>(points.front().position);
  const auto last = static_cast<long double>(end.front().position);
  for (std::size_t index = 1; index + 1 < most; ++index) {
    const auto target = static_cast<std::int64_t>(
        std::lerp(first, last, static_cast<long double>(index) / (most - 1)));
    if (target > points.back().position) {
      track.append(points, forwards, target, 1);
    }
  }
  points.push_back(end.front());
  return {.points = std::move(points), .is_thinned = true};
}

void add_not_finite(std::vector<Stored>& points, Track track) {
  track.only_not_finite = true;
  const std::vector<Stored> more = pick(track, most_not_finite).points;
  points.insert(points.end(), more.begin(), more.end());
  std::ranges::sort(points, {},
                    [](const Stored& point) { return std::tuple(point.position, point.id); });
  points.erase(std::ranges::unique(points, {}, &Stored::id).begin(), points.end());
}

Curve curve_of(Picked picked, const Track& track) {
  if (picked.is_thinned) {
    add_not_finite(picked.points, track);
  }
  Curve curve{.is_by_step = track.is_by_step, .is_thinned = picked.is_thinned};
  curve.points.reserve(picked.points.size());
  for (const Stored& point : picked.points) {
    const std::chrono::duration<double> elapsed = point.at - picked.points.front().at;
    curve.points.push_back(
        {.x = track.is_by_step ? static_cast<double>(point.position) : elapsed.count(),
         .y = point.value});
  }
  return curve;
}

}  // namespace

Curve read_curve(Store& store, const CurveRequest& request) {
  Database& db = store.database();
  const Snapshot snapshot(db);
  const Track by_step{
      .db = db, .curve = request, .first = request.first_step, .last = request.last_step};
  Picked stepped = pick(by_step, request.most_points);
  const bool has_one_step =
      stepped.is_thinned && stepped.points.front().position == stepped.points.back().position;
  if (!stepped.points.empty() && !has_one_step) {
    return curve_of(std::move(stepped), by_step);
  }
  const Track by_time{
      .db = db,
      .curve = request,
      .is_by_step = false,
      .step = has_one_step ? std::optional(stepped.points.front().position) : std::nullopt};
  return curve_of(pick(by_time, request.most_points), by_time);
}

std::vector<int> curve_ranks(Store& store, TaskId task, const std::string& name, int from,
                             std::size_t limit) {
  std::vector<int> ranks;
  while (ranks.size() < limit) {
    const auto rank = store.database().integer(
        "SELECT min(rank) FROM jq_metric WHERE task = :task AND name = :name AND rank >= :from",
        {{":task", task}, {":name", name}, {":from", ranks.empty() ? from : ranks.back() + 1}});
    if (!rank) {
      break;
    }
    ranks.push_back(static_cast<int>(*rank));
  }
  return ranks;
}

}  // namespace jobq::store
