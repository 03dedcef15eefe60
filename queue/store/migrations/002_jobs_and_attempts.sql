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
