#include "queue/store/read/explain.hpp"

#include <algorithm>
#include <format>

#include "base/processes.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/read/explain_line.hpp"
#include "queue/store/read/explain_urgency.hpp"
#include "queue/store/read/pools.hpp"
#include "queue/store/read/workers.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {
namespace {

constexpr int most_named = 5;
constexpr int longest_chain_followed = 200;

struct Awaited {
  TaskId id = 0;
  TaskState state = TaskState::held;
  /// Completes "it waits for task 7 …".
  std::string to;
};

/// The first few dependencies and children that a task still waits for.
std::vector<Awaited> awaited_by(Database& db, TaskId task) {
  Rows row = db.query(R"sql(
      SELECT other.id, other.state, kind
      FROM jq_task AS t CROSS JOIN jq_dependency ON task = t.id
      CROSS JOIN jq_task AS other ON other.id = depends_on
      WHERE t.id = :id AND t.unmet > 0 AND other.finished_at_ms IS NULL
        AND (kind <> 'after-failure' OR t.may_yet_fail > 0)
      UNION ALL
      SELECT id, state, 'child' FROM jq_task
      WHERE parent = :id AND spent < 2 AND finished_at_ms IS NULL
      LIMIT :limit)sql",
                      {{":id", task}, {":limit", most_named + 1}});
  std::vector<Awaited> awaited;
  while (row.next()) {
    const auto kind = from_name<DependencyKind>(row.text("kind"));
    const char* verb = kind == DependencyKind::after_failure ? "fail" : "end";
    awaited.push_back({.id = row.integer("id"),
                       .state = row.named<TaskState>("state"),
                       .to = std::string(kind ? "" : "(its child) ") + "to " +
                             (kind == DependencyKind::after ? "succeed" : verb)});
  }
  return awaited;
}

/// Follows the first awaited task of each down to one that waits for no other.
TaskId end_of_chain(Database& db, TaskId task) {
  for (int step = 0; step < longest_chain_followed; ++step) {
    const std::vector<Awaited> awaited = awaited_by(db, task);
    if (awaited.empty()) {
      break;
    }
    task = awaited.front().id;
  }
  return task;
}

class Explainer {
 public:
  Explainer(Store& store, TaskId id)
      : store_(store),
        id_(id),
        task_(store.database().query("SELECT * FROM jq_task WHERE id = :id", {{":id", id}})) {
    task_.next();
  }

  Explanation explain(bool follow_chain) && {
    const auto state = task_.named<TaskState>("state");
    if (has_ended(state)) {
      explain_end(state);
    } else if (state == TaskState::running) {
      explain_run();
    } else {
      explain_wait(state, follow_chain);
      explain_interruption();
    }
    return {.state = state, .reasons = std::move(reasons_)};
  }

 private:
  void add(const char* kind, std::string detail, bool lasting = false) {
    reasons_.push_back({.kind = kind, .detail = std::move(detail), .lasting = lasting});
  }

  [[nodiscard]] std::string since(Instant time) const {
    return format_duration(std::max(store_.clock().now() - time, Millis(0)));
  }

  void explain_end(TaskState state) {
    add("ended", std::format("it ended {} ago", since(task_.time("finished_at_ms"))));
    if (!task_.is_null("error")) {
      add("error", task_.text("error"));
    }
    if (state == TaskState::failed || state == TaskState::cancelled ||
        (state == TaskState::skipped && !task_.is_null("stop_reason"))) {
      reasons_.front().detail += std::format("; 'jq retry {}' runs it again", id_);
    }
  }

  void explain_run() {
    Rows run = store_.database().query(R"sql(
        SELECT worker, min(started_at_ms) AS started_at_ms,
               max(iif(pid IS NULL, preparation, NULL)) AS preparation
        FROM jq_run WHERE task = :id AND outcome IS NULL GROUP BY worker)sql",
                                       {{":id", id_}});
    while (run.next()) {
      const WorkerRecord worker = find_worker(store_.database(), run.integer("worker")).value();
      add("running", std::format("attempt {} started {} ago on {}", task_.small("attempt"),
                                 since(run.time("started_at_ms")), describe(worker)));
      if (!run.is_null("preparation")) {
        add("preparing", run.text("preparation"));
      }
      if (worker.machine && !storage::is_reconciler_running(store_.paths())) {
        reasons_.push_back(reconciler_is_missing(worker.capacity.pool));
      } else if (!worker.machine && is_known_dead(worker.process)) {
        add("worker-dead", "its worker has died; start another with 'jq-worker' to take over",
            running_workers(store_).empty());
      } else if (is_silent(worker, store_.clock().now())) {
        add("worker-silent", "its worker has been silent for " + since(worker.seen_at));
      }
    }
    if (task_.flag("cancelling")) {
      const bool is_cancel = task_.is_null("stop_reason");
      add(is_cancel ? "cancelling" : "stopping",
          std::format("it is being {}, and ends when its processes are gone",
                      is_cancel ? "cancelled" : "stopped early"));
    } else if (!task_.is_null("requeue_reason")) {
      add("requeueing",
          std::format("{}, and {} once it has saved and stopped", task_.text("requeue_reason"),
                      task_.flag("holding") ? "stays held" : "goes back in line"));
    } else {
      explain_ranks();
    }
  }

  void explain_ranks() {
    Rows rank = store_.database().query(R"sql(
        SELECT rank, outcome, is_held, is_ready, error, stop_at_ms
        FROM jq_gang JOIN jq_run USING (task, attempt)
        WHERE task = :id AND (outcome IS NOT NULL OR error IS NOT NULL OR NOT is_ready)
        ORDER BY failed_at_ms IS NULL, failed_at_ms, rank LIMIT :limit)sql",
                                        {{":id", id_}, {":limit", most_named}});
    while (rank.next()) {
      const std::string name = "rank " + rank.text("rank");
      if (!rank.is_null("stop_at_ms")) {
        const std::string error = first_line(rank.text("error"));
        add("ranks-stopping", "its ranks are being stopped" +
                                  (error.empty() ? "" : " because of " + name + ": " + error));
        return;
      }
      if (!rank.is_null("outcome")) {
        add("rank-ended", name + " has ended, and others go on");
      } else {
        add("ranks-starting",
            "all wait for " + name + ", whose worker " +
                (rank.flag("is_held") ? "is fetching its files" : "has yet to take it up"));
      }
    }
  }

  void explain_wait(TaskState state, bool follow_chain) {
    if (state == TaskState::held) {
      add("held", std::format("it is held; 'jq release {}' lets it go", id_), true);
    }
    explain_awaited(follow_chain);
    explain_delay();
    const Candidate candidate{.place = {.priority = task_.small("priority"), .task = id_},
                              .needs = needs_of_class(store_.database(), task_.integer("class")),
                              .gate = task_.integer("gate")};
    if (reasons_.empty()) {
      reasons_ = with_pool_in_view(store_, candidate.needs, explain_line(store_, candidate));
      if (task_.flag("preempt")) {
        const std::vector<Reason> urgency = explain_urgency(store_, candidate);
        reasons_.insert(reasons_.begin(), urgency.begin(), urgency.end());
      }
    } else if (std::optional<Reason> unfit = explain_unfit(store_, candidate.needs)) {
      unfit = explain_pool(store_, candidate.needs).value_or(*unfit);
      // Better heard now than after the wait; but once is enough.
      if (std::ranges::none_of(reasons_, [&](const Reason& reason) {
            return reason.detail.ends_with(unfit->detail);
          })) {
        reasons_.push_back(*unfit);
      }
    }
  }

  void explain_awaited(bool follow_chain) {
    const std::vector<Awaited> awaited = awaited_by(store_.database(), id_);
    const char* kind = task_.flag("live_children") ? "children" : "dependency";
    for (const Awaited& other :
         std::span(awaited).first(std::min<std::size_t>(awaited.size(), most_named))) {
      add(kind, std::format("it waits for task {} {}; that task is {}", other.id, other.to,
                            name_of(other.state)));
    }
    if (awaited.size() > most_named && task_.is_null("wake_steps")) {
      const int all = task_.small("unmet") + task_.small("live_children") +
                      std::max(task_.small("may_yet_fail") - 1, 0);
      add(kind, "and for " + counted(all - most_named, "more task"));
    }
    if (follow_chain && !awaited.empty()) {
      const TaskId root = end_of_chain(store_.database(), id_);
      if (const auto obstacle = Explainer(store_, root).explain(false).obstacle()) {
        add("blocked", std::format("task {} holds it up: {}", root, obstacle->detail), true);
      }
    }
  }

  void explain_interruption() {
    if (!task_.is_null("error") && store_.database().exists(R"sql(
            SELECT 1 FROM jq_run WHERE task = :id AND attempt = :attempt
              AND outcome = 'stopped' AND error = :error)sql",
                                                            {{":id", id_},
                                                             {":attempt", task_.small("attempt")},
                                                             {":error", task_.text("error")}})) {
      add("requeued", std::format("attempt {} used no retry: {}", task_.small("attempt"),
                                  first_line(task_.text("error"))));
    }
  }

  void explain_delay() {
    const Millis left = task_.time("not_before_ms") - store_.clock().now();
    if (task_.is_null("not_before_ms") || left <= Millis(0)) {
      return;
    }
    if (task_.flag("failures") && !task_.is_null("error")) {
      const std::string error = task_.text("error");
      add("backoff", std::format("retry {} of {} is due in {}, after: {}", task_.small("failures"),
                                 task_.small("retries"), format_duration(left), first_line(error)));
    } else {
      add("delay", "it is delayed for another " + format_duration(left));
    }
  }

  Store& store_;
  TaskId id_;
  Rows task_;
  std::vector<Reason> reasons_;
};

}  // namespace

std::optional<Reason> Explanation::obstacle() const {
  const auto found = std::ranges::find_if(reasons, &Reason::lasting);
  return found == reasons.end() ? std::nullopt : std::optional(*found);
}

Explanation explain_task(Store& store, TaskId task) {
  const Snapshot snapshot(store.database());
  require_tasks(store.database(), {task});
  return Explainer(store, task).explain(true);
}

}  // namespace jobq::store
