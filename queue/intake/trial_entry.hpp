#pragma once

#include "base/json_value.hpp"
#include "queue/model/task_spec.hpp"

namespace jobq::intake {

/// What `read_request` would turn into `trial`, less what a child has from its parent: the pool,
/// the priority, the folder, the upload and the variables.
JsonValue entry_for_trial(const TaskSpec& trial);

/// Replaces its group, its tags and the task whose checkpoint it starts from.
void set_relations(JsonValue& entry, const TaskSpec& trial);

/// Replaces the members that stand for its needs, its policy and its retention.
void set_resources_and_limits(JsonValue& entry, const TaskSpec& trial);

}  // namespace jobq::intake
