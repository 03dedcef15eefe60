-- A GPU can be unfit for one registered job, so the job is part of the class of a task with GPUs.
-- A table's UNIQUE cannot be changed, and dropping this one also empties jq_refusal.
CREATE TEMP TABLE old_class AS SELECT * FROM jq_class;
CREATE TEMP TABLE old_refusal AS SELECT * FROM jq_refusal;
CREATE TEMP TABLE old_sequence AS SELECT * FROM main.sqlite_sequence WHERE name = 'jq_class';
DROP TABLE jq_class;

CREATE TABLE jq_class (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  pool TEXT NOT NULL,
  cpus INTEGER NOT NULL,
  memory INTEGER NOT NULL,
  gpu_millis INTEGER NOT NULL,
  gpu_type TEXT NOT NULL,
  labels TEXT NOT NULL,
  volumes TEXT NOT NULL,
  ranks INTEGER NOT NULL,  -- 0: one process, without --ranks
  gpu_job TEXT NOT NULL DEFAULT '',  -- empty for a command, and for a task without GPUs
  UNIQUE (pool, cpus, memory, gpu_millis, gpu_type, labels, volumes, ranks, gpu_job)
);
INSERT INTO main.sqlite_sequence SELECT * FROM old_sequence;
INSERT INTO jq_class SELECT *, '' FROM old_class;
INSERT INTO jq_refusal SELECT * FROM old_refusal;

INSERT INTO jq_class (pool, cpus, memory, gpu_millis, gpu_type, labels, volumes, ranks, gpu_job)
SELECT DISTINCT pool, cpus, memory, gpu_millis, gpu_type, labels, volumes, ranks, job
FROM jq_task JOIN old_class ON old_class.id = class WHERE gpu_millis > 0 AND job IS NOT NULL;

CREATE TEMP TABLE class_of_job AS
SELECT old_class.id AS old_id, gpu_job AS job, jq_class.id AS new_id
FROM old_class JOIN jq_class USING (pool, cpus, memory, gpu_millis, gpu_type, labels, volumes, ranks)
WHERE gpu_job <> '';
INSERT INTO jq_refusal SELECT new_id, detail, lasting FROM old_refusal JOIN class_of_job ON old_id = class;
UPDATE jq_task SET class = new_id FROM class_of_job AS c WHERE old_id = class AND c.job = jq_task.job;

DROP TABLE old_class;
DROP TABLE old_refusal;
DROP TABLE old_sequence;
DROP TABLE class_of_job;

ALTER TABLE jq_run DROP COLUMN standby_slots;

-- What each run really had. NULL where its worker never told. The names differ from the
-- task's, or a query that joins the two views would find them ambiguous.
ALTER TABLE jq_run ADD COLUMN run_cwd TEXT;
ALTER TABLE jq_run ADD COLUMN run_params TEXT;
ALTER TABLE jq_run ADD COLUMN run_git_commit TEXT;
ALTER TABLE jq_run ADD COLUMN run_git_dirty INTEGER;

DROP VIEW attempts;
CREATE VIEW attempts AS
SELECT task, attempt, rank, local_rank, worker, host, address, r.pid, gpus,
  outcome, exit_code, signal,
  strftime('%Y-%m-%dT%H:%M:%fZ', r.started_at_ms / 1000.0, 'unixepoch') AS started_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', finished_at_ms / 1000.0, 'unixepoch') AS finished_at,
  result, error, run_cwd, run_params, run_git_commit, run_git_dirty
FROM jq_run AS r LEFT JOIN jq_worker AS w ON w.id = r.worker;

-- The lowest scores go first under --keep. NULL: it cannot be ranked, or is discarded.
ALTER TABLE jq_checkpoint ADD COLUMN score REAL;
CREATE INDEX jq_checkpoint_by_score ON jq_checkpoint (task, score) WHERE score IS NOT NULL;
CREATE INDEX jq_checkpoint_unscored ON jq_checkpoint (task, attempt, step) WHERE score IS NULL;
-- How many of its checkpoints have a score. NULL: they have yet to be scored.
ALTER TABLE jq_task ADD COLUMN scored INTEGER;

-- Once it has, no progress bar speaks for it.
ALTER TABLE jq_task ADD COLUMN has_reported_progress INTEGER NOT NULL DEFAULT 0;
CREATE TRIGGER jq_scored_update AFTER UPDATE OF score ON jq_checkpoint BEGIN
  UPDATE jq_task SET scored = scored + (new.score IS NOT NULL) - (old.score IS NOT NULL)
  WHERE id = new.task;
END;
CREATE TRIGGER jq_scored_delete AFTER DELETE ON jq_checkpoint WHEN old.score IS NOT NULL BEGIN
  UPDATE jq_task SET scored = scored - 1 WHERE id = old.task;
END;

-- A copy has the original's id. Its own name keeps its files on other hosts apart.
ALTER TABLE jq_queue ADD COLUMN copy_name TEXT NOT NULL DEFAULT '';
ALTER TABLE jq_queue ADD COLUMN has_originals_storage INTEGER NOT NULL DEFAULT 0;

ALTER TABLE jq_worker ADD COLUMN gpu_holders TEXT;  -- a JSON object, such as {"0": "held by ada"}
CREATE INDEX jq_worker_reserving ON jq_worker (reserved_for) WHERE reserved_for IS NOT NULL;

DROP INDEX jq_task_reprieved;
ALTER TABLE jq_task RENAME COLUMN reprieve TO reclaimable;
CREATE INDEX jq_task_reclaimable ON jq_task (id) WHERE reclaimable;

ALTER TABLE jq_task ADD COLUMN attachment TEXT;
ALTER TABLE jq_task ADD COLUMN image TEXT;

-- A stranger may have written its files. It is kept here because pools are removed.
ALTER TABLE jq_task ADD COLUMN was_rented INTEGER NOT NULL DEFAULT 0;
CREATE TRIGGER jq_run_rented AFTER INSERT ON jq_run WHEN (
  SELECT coalesce(p.rented, 1) FROM jq_worker AS w JOIN jq_machine AS m ON m.id = w.machine_id
  LEFT JOIN jq_pool AS p ON p.name = m.pool WHERE w.id = new.worker)
BEGIN
  UPDATE jq_task SET was_rented = 1 WHERE id = new.task;
END;
UPDATE jq_task SET was_rented = 1 WHERE id IN (
  SELECT r.task FROM jq_run AS r JOIN jq_worker AS w ON w.id = r.worker
  JOIN jq_machine AS m ON m.id = w.machine_id
  LEFT JOIN jq_pool AS p ON p.name = m.pool WHERE coalesce(p.rented, 1));

-- A follower of the events remembers the last id, so a prune must not free ids.
CREATE TEMP TABLE old_event AS SELECT * FROM jq_event;
DROP TABLE jq_event;
CREATE TABLE jq_event (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  at_ms INTEGER NOT NULL,
  task INTEGER REFERENCES jq_task ON DELETE CASCADE,
  worker INTEGER,
  kind TEXT NOT NULL,
  detail TEXT NOT NULL
);
CREATE INDEX jq_event_by_task ON jq_event (task);
INSERT INTO jq_event SELECT * FROM old_event;
DROP TABLE old_event;

-- Its command, its environment and what it prints may hold secrets, so no view shows these two.
CREATE TABLE jq_notify_rule (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  states TEXT NOT NULL,  -- joined by commas
  group_name TEXT,
  children INTEGER NOT NULL,
  paused INTEGER NOT NULL DEFAULT 0,
  delivered INTEGER NOT NULL DEFAULT 0,
  timeout_ms INTEGER NOT NULL,
  umask INTEGER NOT NULL,
  command TEXT NOT NULL,
  cwd TEXT NOT NULL,
  environment BLOB NOT NULL
);

-- An end that a rule has yet to deliver. It outlives the pruning of its task.
CREATE TABLE jq_notification (
  id INTEGER PRIMARY KEY,
  rule INTEGER NOT NULL REFERENCES jq_notify_rule ON DELETE CASCADE,
  task INTEGER NOT NULL,
  state TEXT NOT NULL,
  ended_at_ms INTEGER NOT NULL,
  due_at_ms INTEGER DEFAULT 0,  -- NULL: it has been given up
  tries INTEGER NOT NULL DEFAULT 0,
  error TEXT,
  stderr TEXT,
  task_row TEXT NOT NULL
);
CREATE INDEX jq_notification_due ON jq_notification (rule, due_at_ms);

CREATE INDEX jq_worker_remote ON jq_worker (pool) WHERE home <> '';

ALTER TABLE jq_task ADD COLUMN stall_ms INTEGER;
ALTER TABLE jq_task ADD COLUMN preempt INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jq_task ADD COLUMN preemptible INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jq_task_urgent ON jq_task (priority) WHERE preempt AND state = 'ready';
CREATE INDEX jq_task_urgent_in_group ON jq_task (gate) WHERE preempt AND state = 'ready' AND gate <> 0;

-- Of a running task that is to save and go back in line, or with `holding` to be held.
ALTER TABLE jq_task ADD COLUMN requeue_reason TEXT;
ALTER TABLE jq_task ADD COLUMN holding INTEGER NOT NULL DEFAULT 0;

-- Why it was stopped early. With `cancelling`, it ends as skipped and unneeded.
ALTER TABLE jq_task ADD COLUMN stop_reason TEXT;

-- A parent with wake_steps (a JSON array) waits only for the next news of its children, so its
-- live_children is 1 or 0.
ALTER TABLE jq_task ADD COLUMN wake_steps TEXT;
ALTER TABLE jq_task ADD COLUMN wake_metric TEXT;
ALTER TABLE jq_task ADD COLUMN has_news INTEGER NOT NULL DEFAULT 0;  -- since its attempt started
ALTER TABLE jq_task ADD COLUMN child_ended_at_ms INTEGER;
CREATE INDEX jq_task_by_child_end ON jq_task (child_ended_at_ms) WHERE child_ended_at_ms IS NOT NULL;
ALTER TABLE jq_task ADD COLUMN stand_in INTEGER;  -- the child whose files count as its own
CREATE INDEX jq_task_by_stand_in ON jq_task (stand_in) WHERE stand_in IS NOT NULL;

-- `jq prune --files` took its output, and maybe its checkpoints, so it cannot resume.
ALTER TABLE jq_task ADD COLUMN files_pruned INTEGER NOT NULL DEFAULT 0;

-- Two JSON objects, which queue/model/data_sets.hpp describes.
ALTER TABLE jq_task ADD COLUMN data TEXT;
ALTER TABLE jq_task ADD COLUMN parameter_data TEXT;
-- When, and after which attempt, a worker first left the task to another that has its data.
ALTER TABLE jq_task ADD COLUMN passed_over_at_ms INTEGER;
ALTER TABLE jq_task ADD COLUMN passed_over_after INTEGER;
ALTER TABLE jq_worker ADD COLUMN data_copies TEXT;  -- a JSON array of paths
ALTER TABLE jq_worker ADD COLUMN is_outdated INTEGER NOT NULL DEFAULT 0;  -- it is of release 0.1.0
ALTER TABLE jq_run ADD COLUMN preparation TEXT;

ALTER TABLE jq_task ADD COLUMN queue_volumes TEXT;
DROP VIEW tasks;
CREATE VIEW tasks AS
SELECT t.id, name, group_name, parent, state, command, job, params, priority,
  attempt AS attempts, result, error,
  (SELECT storage_folder FROM jq_queue WHERE NOT files_pruned)
    || '/outputs/' || coalesce(stand_in, t.id) AS output,
  strftime('%Y-%m-%dT%H:%M:%fZ', created_at_ms / 1000.0, 'unixepoch') AS created_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', started_at_ms / 1000.0, 'unixepoch') AS started_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', finished_at_ms / 1000.0, 'unixepoch') AS finished_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', not_before_ms / 1000.0, 'unixepoch') AS not_before,
  progress, key, coalesce(tags, '{}') AS tags, cwd, git_commit, git_dirty,
  pool, cpus, nullif(memory, 0) AS memory,
  CASE WHEN gpu_millis % 1000 THEN gpu_millis / 1000.0 ELSE gpu_millis / 1000 END AS gpus,
  nullif(gpu_type, '') AS gpu_type, labels, volumes, nullif(ranks, 0) AS ranks,
  retries, timeout_ms / 1000.0 AS timeout_seconds,
  backoff_ms / 1000.0 AS backoff_seconds, grace_ms / 1000.0 AS grace_seconds,
  stall_ms / 1000.0 AS stall_seconds, preempt, preemptible,
  CASE WHEN cancelling THEN CASE WHEN stop_reason IS NULL THEN 'cancelling' ELSE 'stopping' END
       WHEN holding THEN 'holding' WHEN requeue_reason IS NOT NULL THEN 'requeueing'
  END AS interruption,
  image, keep, best_metric || CASE WHEN best_is_max THEN ':max' ELSE ':min' END AS best, from_checkpoint,
  strftime('%Y-%m-%dT%H:%M:%fZ', due_at_ms / 1000.0, 'unixepoch') AS deadline,
  stop_reason IS NOT NULL AND (cancelling OR state = 'skipped') AS stopped,
  ephemeral, cancelling, unneeded, coalesce(queue_volumes, '[]') AS queue_volumes,
  coalesce(data, '{}') AS data,
  files_pruned
FROM jq_task AS t LEFT JOIN jq_class AS c ON c.id = t.class;

-- The part of `cost` that is for traffic.
ALTER TABLE jq_machine ADD COLUMN traffic_cost REAL NOT NULL DEFAULT 0;
-- Whether the provider accepts the key with which it would end its own rental; NULL until tried.
ALTER TABLE jq_machine ADD COLUMN ends_itself INTEGER;
-- It has the only copy of files that the queue refused.
ALTER TABLE jq_machine ADD COLUMN keeps_files INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jq_pool ADD COLUMN volume_price REAL NOT NULL DEFAULT 0;  -- an hour
ALTER TABLE jq_pool ADD COLUMN volume_cost REAL NOT NULL DEFAULT 0;  -- up to volume_priced_at_ms
ALTER TABLE jq_pool ADD COLUMN volume_priced_at_ms INTEGER NOT NULL DEFAULT 0;
DROP VIEW pools;
CREATE VIEW pools AS
SELECT name, provider, state,
  (SELECT count(*) FROM jq_machine WHERE pool = p.name AND destroyed_at_ms IS NULL) AS machines,
  (SELECT total(price_per_hour) FROM jq_machine WHERE pool = p.name AND destroyed_at_ms IS NULL)
    AS price_per_hour,
  (SELECT total(cost) FROM machines WHERE pool = p.name AND id > p.after_machine) + volume_cost +
    volume_price * max(0, (julianday('now') - 2440587.5) * 24 - volume_priced_at_ms / 3600000.0)
    AS cost,
  budget, reason,
  coalesce(trouble, (
    SELECT detail FROM jq_refusal AS r JOIN jq_class AS c ON c.id = r.class
    WHERE c.pool = p.name AND EXISTS (SELECT 1 FROM jq_task WHERE state = 'ready' AND class = c.id)
  )) AS trouble,
  options, strftime('%Y-%m-%dT%H:%M:%fZ', created_at_ms / 1000.0, 'unixepoch') AS created_at
FROM jq_pool AS p;
