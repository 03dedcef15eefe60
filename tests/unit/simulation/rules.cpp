#include "tests/unit/simulation/rules.hpp"

#include <array>
#include <format>

#include "tests/unit/simulation/workload.hpp"

namespace jobq::simulation {
namespace {

constexpr const char* ledger = R"sql(
    -- `unless` names the one command of the user's that may do this.
    CREATE TEMP TABLE sim_breach (task INTEGER, fault TEXT, unless TEXT);
    CREATE TEMP TABLE sim_seen (what TEXT);
    CREATE TEMP TABLE sim_writes (count INTEGER, fail_at INTEGER);
    INSERT INTO sim_writes VALUES (0, NULL);

    CREATE TEMP TABLE sim_task (
      task INTEGER PRIMARY KEY,
      retried_after INTEGER DEFAULT 0,  -- this attempt
      is_cancelled INTEGER DEFAULT 0,   -- 2: by jq stop
      is_holding INTEGER DEFAULT 0,     -- it was held while it ran, and not released
      touches INTEGER DEFAULT 0         -- since it stopped running
    );
    -- Every metric's value and checkpoint's path that was ever recorded. No two are alike.
    CREATE TEMP TABLE sim_recorded (mark);
    CREATE INDEX temp.sim_recorded_by_mark ON sim_recorded (mark);
    -- The checkpoints that running tasks were told to read.
    CREATE TEMP TABLE sim_given (task INTEGER, path TEXT);
    CREATE TEMP TABLE sim_spawn (task, attempt, rank, children, PRIMARY KEY (task, attempt, rank));

    CREATE TEMP VIEW sim_open AS
    SELECT r.* FROM jq_run AS r JOIN jq_task AS t ON t.id = r.task AND t.attempt = r.attempt
    WHERE outcome IS NULL AND state = 'running')sql";

constexpr const char* task_watchers = R"sql(
    CREATE TEMP TRIGGER sim_added AFTER INSERT ON jq_task BEGIN
      INSERT INTO sim_breach SELECT new.id, 'its id was used before', NULL
      WHERE new.id <= (SELECT max(task) FROM sim_task);
      INSERT INTO sim_task (task) VALUES (new.id);
    END;

    CREATE TEMP TRIGGER sim_removed AFTER DELETE ON jq_task BEGIN
      INSERT INTO sim_breach VALUES (
        old.id, 'it was removed', CASE WHEN old.finished_at_ms THEN 'prune' END);
      INSERT INTO sim_breach SELECT old.id, 'it was removed though another needs it', NULL
      FROM jq_dependency JOIN jq_task ON id = task
      WHERE depends_on = old.id AND finished_at_ms IS NULL;
    END;

    CREATE TEMP TRIGGER sim_revived AFTER UPDATE OF state ON jq_task
    WHEN old.finished_at_ms IS NOT NULL BEGIN
      INSERT INTO sim_breach VALUES (old.id, 'it left the state ' || old.state, 'retry');
      UPDATE sim_task SET retried_after = old.attempt, is_cancelled = 0 WHERE task = old.id;
    END;

    CREATE TEMP TRIGGER sim_touched AFTER UPDATE OF state, priority ON jq_task BEGIN
      UPDATE sim_task SET touches = CASE WHEN old.state = 'running' THEN 0 ELSE touches + 1 END
      WHERE task = old.id;
    END;

    CREATE TEMP TRIGGER sim_started BEFORE UPDATE OF state ON jq_task
    WHEN new.state = 'running' BEGIN
      INSERT INTO sim_breach SELECT old.id, fault, NULL FROM (
        SELECT 'it started though it was ' || old.state AS fault WHERE old.state <> 'ready'
        UNION ALL
        SELECT 'it started after its cancel' FROM sim_task WHERE task = old.id AND is_cancelled
        UNION ALL
        SELECT 'it started before its child ' || id || ' had ended' FROM jq_task
        WHERE parent = old.id AND finished_at_ms IS NULL
        UNION ALL
        SELECT 'it started before its dependencies allowed'
        FROM jq_dependency LEFT JOIN jq_task AS d ON d.id = depends_on
        WHERE task = old.id AND old.started_at_ms IS NULL GROUP BY kind
        HAVING CASE kind WHEN 'after' THEN max(d.state IS NOT 'succeeded')
                         WHEN 'after-any' THEN max(d.finished_at_ms IS NULL)
                         ELSE min(d.state IS NOT 'failed') END
        UNION ALL
        -- The one touch made it ready.
        SELECT 'a stale attempt was taken up again' FROM sim_task
        WHERE task = old.id AND new.attempt = old.attempt AND touches <> 1
        UNION ALL
        SELECT 'it ran again without a recorded cause'
        WHERE new.attempt > old.attempt AND old.attempt > (
          SELECT total(kind = 'requeued') - total(kind = 'reclaimed')
          FROM jq_event WHERE task = old.id));
    END;

    CREATE TEMP TRIGGER sim_displaced AFTER UPDATE OF requeue_reason ON jq_task
    WHEN new.requeue_reason LIKE 'it gave way to task %' BEGIN
      INSERT INTO sim_breach SELECT old.id, fault, NULL FROM (
        SELECT 'it gave way to a task that had no right to that' AS fault WHERE NOT EXISTS (
          SELECT 1 FROM jq_task WHERE 'it gave way to task ' || id = new.requeue_reason
            AND state = 'ready' AND preempt AND priority > old.priority)
        UNION ALL
        SELECT 'it gave way without a checkpoint' WHERE NOT old.preemptible AND NOT EXISTS (
          SELECT 1 FROM jq_checkpoint WHERE task = old.id AND NOT discarded)
        UNION ALL
        SELECT 'it gave way twice at once' WHERE old.cancelling OR old.requeue_reason IS NOT NULL);
    END;

    CREATE TEMP TRIGGER sim_stopped AFTER UPDATE OF state ON jq_task
    WHEN old.state = 'running' BEGIN
      DELETE FROM sim_given WHERE task = old.id;
      INSERT INTO sim_breach SELECT old.id, fault, NULL FROM (
        SELECT 'its children are not those that it spawned' AS fault
        WHERE (SELECT count(*) FROM jq_task WHERE parent = old.id AND parent_attempt = old.attempt)
           <> (SELECT total(s.children) FROM sim_spawn AS s JOIN jq_run USING (task, attempt, rank)
               WHERE task = old.id AND attempt = old.attempt AND outcome = 'spawned')
        UNION ALL
        SELECT 'it is ' || new.state || ', but a rank is ' || coalesce(outcome, 'running')
        FROM jq_run WHERE task = old.id AND attempt = old.attempt
          AND (outcome IS NULL OR new.state = 'succeeded' AND outcome <> 'succeeded')
        UNION ALL
        SELECT 'it went back in line after its hold' FROM sim_task
        WHERE task = old.id AND is_holding AND new.state = 'waiting'
        UNION ALL
        SELECT 'it has not got all its ranks' FROM jq_run JOIN jq_class AS c ON c.id = class
        WHERE task = old.id AND attempt = old.attempt GROUP BY task
        HAVING count(*) <> max(ranks, 1) OR ranks AND count(pid) AND NOT min(is_ready)
        UNION ALL
        -- If a rank's machine failed too, either may be to blame.
        SELECT printf('it counts %d failures of %d allowed', new.failures, new.retries + 1) FROM (
          SELECT total(failed AND NOT excused) AS least, total(failed) AS most FROM (
            SELECT max(outcome IN ('failed', 'timeout', 'oom')) AS failed,
                   max(outcome IN ('lost', 'cancelled') OR outcome = 'stopped' AND failed_at_ms
                       OR old.cancelling AND attempt = old.attempt) IS 1 AS excused
            FROM jq_run JOIN sim_task USING (task)
            WHERE task = old.id AND attempt > retried_after GROUP BY attempt))
        WHERE new.failures NOT BETWEEN least AND most
           OR new.failures > new.retries + (new.state = 'failed'));
      UPDATE sim_task SET is_holding = 0 WHERE task = old.id;
    END)sql";

constexpr const char* record_watchers = R"sql(
    CREATE TEMP TRIGGER sim_run_changed AFTER UPDATE ON jq_run
    WHEN old.outcome IS NOT NULL AND new.outcome IS NOT NULL BEGIN
      INSERT INTO sim_breach SELECT old.task, 'a stale run recorded something', NULL
      WHERE (old.events_offset, old.checkpoints_offset, old.pid, old.result)
        IS NOT (new.events_offset, new.checkpoints_offset, new.pid, new.result);
      -- Until its last rank has ended, an attempt's blame may move.
      INSERT INTO sim_breach SELECT old.task, 'an attempt has two outcomes', NULL
      WHERE new.outcome <> old.outcome
        AND NOT EXISTS (SELECT 1 FROM jq_gang WHERE task = old.task AND attempt = old.attempt);
    END;

    CREATE TEMP TRIGGER sim_run_removed AFTER DELETE ON jq_run
    WHEN old.task IN (SELECT id FROM jq_task) BEGIN
      INSERT INTO sim_breach VALUES (old.task, 'an attempt was forgotten', NULL);
    END;

    CREATE TEMP TRIGGER sim_measured AFTER INSERT ON jq_metric BEGIN
      INSERT INTO sim_breach SELECT new.task, 'a stale run recorded a metric', NULL WHERE NOT EXISTS (
        SELECT 1 FROM sim_open WHERE task = new.task AND attempt = new.attempt AND rank = new.rank);
      INSERT INTO sim_breach SELECT new.task, 'an event was recorded twice', NULL
      FROM sim_recorded WHERE mark = new.value;
      INSERT INTO sim_recorded VALUES (new.value);
    END;

    CREATE TEMP TRIGGER sim_metric_removed AFTER DELETE ON jq_metric
    WHEN old.task IN (SELECT id FROM jq_task) BEGIN
      INSERT INTO sim_breach VALUES (old.task, 'a metric was removed', 'retry');
    END;

    CREATE TEMP TRIGGER sim_saved AFTER INSERT ON jq_checkpoint BEGIN
      INSERT INTO sim_breach SELECT new.task, 'a stale run recorded a checkpoint', NULL
      WHERE NOT EXISTS (SELECT 1 FROM sim_open WHERE task = new.task AND attempt = new.attempt);
      INSERT INTO sim_breach SELECT new.task, 'an event was recorded twice', NULL
      FROM sim_recorded WHERE mark = new.path;
      INSERT INTO sim_recorded VALUES (new.path);
      INSERT INTO sim_seen SELECT 'joined checkpoint' WHERE new.path LIKE '%.all-%';
    END;

    CREATE TEMP TRIGGER sim_discarded AFTER UPDATE OF discarded ON jq_checkpoint BEGIN
      INSERT INTO sim_breach SELECT old.task, 'its latest checkpoint was discarded', 'retry'
      FROM jq_task WHERE id = old.task AND NOT spent
        AND old.id = (SELECT max(id) FROM jq_checkpoint WHERE task = old.task);
    END;

    CREATE TEMP TRIGGER sim_checkpoint_removed AFTER DELETE ON jq_checkpoint BEGIN
      INSERT INTO sim_breach SELECT old.task, 'a checkpoint was removed', 'prune'
      WHERE NOT old.discarded;
      INSERT INTO sim_breach SELECT task, 'it lost the checkpoint that it was given', NULL
      FROM sim_given JOIN sim_open USING (task) WHERE path = old.path;
    END;

    CREATE TEMP TRIGGER sim_noted AFTER INSERT ON jq_event BEGIN
      INSERT INTO sim_seen VALUES ('event ' || new.kind);
      UPDATE sim_task SET is_holding = (new.kind = 'held')
      WHERE task = new.task AND new.kind IN ('held', 'released')
        AND (SELECT state FROM jq_task WHERE id = new.task) = 'running';
    END;

    CREATE TEMP TRIGGER sim_closed AFTER UPDATE OF outcome ON jq_run
    WHEN old.outcome IS NULL BEGIN
      INSERT INTO sim_seen VALUES ('run ' || new.outcome);
    END)sql";

// These add to `find_miscounts`, which `jq doctor` uses too.
static_assert(group_limit == 2);
constexpr auto rules = std::to_array<std::string_view>({
    R"sql(
    SELECT printf('task %d is %s after its cancel', id, state) AS fault
    FROM jq_task CROSS JOIN sim_task ON task = id
    WHERE is_cancelled AND state <> 'cancelled' AND NOT cancelling
      AND NOT (is_cancelled = 2 AND state = 'skipped'))sql",

    R"sql(
    SELECT printf('task %d is %s, but is to be requeued', id, state) AS fault FROM jq_task
    WHERE (requeue_reason IS NOT NULL OR holding) AND state <> 'running')sql",

    R"sql(
    SELECT printf('%d tasks of a group run at once', count(*)) AS fault FROM jq_task
    WHERE group_name = 'limited' AND state = 'running' HAVING count(*) > 2)sql",

    // The workers check what really runs, stale runs included.
    R"sql(
    SELECT printf('worker %d was given more than it has', worker) AS fault
    FROM jq_run JOIN jq_class AS c ON c.id = class JOIN jq_worker AS w ON w.id = worker
    WHERE outcome IS NULL GROUP BY worker
    HAVING sum(c.cpus) > w.cpus OR sum(c.memory) > w.memory OR sum(gpu_millis) > 1000 * gpu_count)sql",

    R"sql(
    SELECT printf('task %d runs on worker %d, which is %s', task, worker, state) AS fault
    FROM jq_run JOIN jq_worker ON id = worker WHERE outcome IS NULL AND state = 'stopped')sql",

    R"sql(
    SELECT printf('task %d is %s, but has ranks or pins', id, state) AS fault FROM jq_task
    WHERE id IN (SELECT task FROM jq_gang UNION ALL SELECT holder FROM jq_pin)
      AND state <> 'running')sql",
});

/// Lets the referee see that nothing was written, and make any write fail.
void count_writes(store::Database& db, std::string_view table, std::string_view change) {
  db.run_script(std::format(R"sql(
      CREATE TEMP TRIGGER sim_{1}_{0} AFTER {1} ON {0} BEGIN
        UPDATE sim_writes SET count = count + 1;
        SELECT RAISE(ABORT, 'simulated failure') FROM sim_writes WHERE count = fail_at;
      END)sql",
                            table, change)
                    .c_str());
}

}  // namespace

void install_watchers(store::Database& db) {
  for (const char* script : {ledger, task_watchers, record_watchers}) {
    db.run_script(script);
  }
  for (const char* table : {"jq_task", "jq_dependency", "jq_worker", "jq_run", "jq_gang", "jq_part",
                            "jq_metric", "jq_checkpoint", "jq_event"}) {
    for (const char* change : {"INSERT", "UPDATE", "DELETE"}) {
      count_writes(db, table, change);
    }
  }
}

std::span<const std::string_view> rules_of_state() {
  return rules;
}

}  // namespace jobq::simulation
