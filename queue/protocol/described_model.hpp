#pragma once

#include <boost/describe/class.hpp>

#include "base/folder_identity.hpp"
#include "base/process_identity.hpp"
#include "queue/model/input.hpp"
#include "queue/model/task_spec.hpp"
#include "queue/protocol/tree.hpp"

// For packing.hpp. These names travel between releases: add to them, and rename none.

namespace jobq {
BOOST_DESCRIBE_STRUCT(RunId, (), (task, attempt, rank))
BOOST_DESCRIBE_STRUCT(ProcessIdentity, (), (machine, boot_id, pid_namespace, pid, start_time))
BOOST_DESCRIBE_STRUCT(FolderIdentity, (), (path, boot_id, device, inode, is_on_network, changed_ns))
BOOST_DESCRIBE_STRUCT(Gpu, (), (id, model, unfit_for))
BOOST_DESCRIBE_STRUCT(Capacity, (), (pool, cpus, memory, gpus, labels, volumes, takes_light_tasks))
BOOST_DESCRIBE_STRUCT(Needs, (),
                      (pool, cpus, memory, gpu_millis, gpu_type, labels, volumes, ranks, job))
BOOST_DESCRIBE_STRUCT(Program, (), (command, shell, job, params, image))
BOOST_DESCRIBE_STRUCT(RunPolicy, (),
                      (retries, backoff, timeout, grace, stall, preempts, is_preemptible))
BOOST_DESCRIBE_STRUCT(Objective, (), (metric, maximise))
BOOST_DESCRIBE_STRUCT(Retention, (), (keep, best))
BOOST_DESCRIBE_STRUCT(GitState, (), (commit, dirty))
BOOST_DESCRIBE_STRUCT(Dependency, (), (kind, on))
BOOST_DESCRIBE_STRUCT(TaskSpec, (),
                      (program, name, group, key, tags, cwd, upload, upload_git, env, dependencies,
                       after_groups, from_checkpoint, priority, delay, deadline, hold, ephemeral,
                       retry_with_parent, skip_code, limit, needs, policy, retention, attachment,
                       queue_volumes, data))
BOOST_DESCRIBE_STRUCT(Wake, (), (metric, steps))
BOOST_DESCRIBE_STRUCT(ChildStop, (), (child, reason))
BOOST_DESCRIBE_STRUCT(Supervision, (), (wake, stops, discards, stand_in))
BOOST_DESCRIBE_STRUCT(Milestone, (), (value, order))
BOOST_DESCRIBE_STRUCT(ChildProgress, (),
                      (milestones, last_value, started_at, finished_at, is_stopping,
                       has_checkpoint))
BOOST_DESCRIBE_STRUCT(Input, (),
                      (id, name, job, state, kind, params, result, output, checkpoint, error,
                       was_rented, progress))
}  // namespace jobq

namespace jobq::protocol {

BOOST_DESCRIBE_STRUCT(TreeEntry, (), (path, kind, mode, size, modified_ns, link_target, hash))
BOOST_DESCRIBE_STRUCT(Want, (), (entry, offset))
BOOST_DESCRIBE_STRUCT(Piece, (), (entry, offset, checksum))

}  // namespace jobq::protocol
