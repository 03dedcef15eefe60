#pragma once

#include <cstdint>
#include <string>

#include "queue/intake/task_request.hpp"

// The readers behind the table in task_options.cpp. Each throws UsageError.

namespace jobq::intake {

int integer_between(const JsonValue& value, int least, int most);
TaskId task_id_from(const JsonValue& value);
Millis timeout_from(const JsonValue& value);
std::int64_t memory_from(const JsonValue& value);
int gpu_millis_from(const JsonValue& value);
Objective objective_from(const JsonValue& value);
std::string folder_from(const JsonValue& value);

void check_parameter_name(const std::string& name);
void add_parameter(TaskRequest& request, const JsonValue& pair);
void add_axis(TaskRequest& request, Axis axis);
void add_label(Labels& labels, const JsonValue& pair);
void add_variable(Environment& environment, const JsonValue& pair);
void add_preloads(Environment& environment, const JsonValue& value);
void add_volume(std::set<std::string>& volumes, const JsonValue& value);
void add_dependency(TaskSpec& spec, DependencyKind kind, const JsonValue& value);

}  // namespace jobq::intake
