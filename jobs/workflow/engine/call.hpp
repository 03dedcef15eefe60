#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "jobs/workflow/engine/run.hpp"
#include "jobs/workflow/json.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::workflow {

/// The registered job that all tasks of a workflow run, but for those of other jobs.
inline constexpr const char* job_name = "workflow";

/// The exit code by which a step's task says that it is skipped. Few programs have a use for it.
inline constexpr int skip_code = 199;

/// What one task of a workflow is to do: run a template with these arguments, or with `step`, only
/// that step of it. It travels in the task's parameters.
struct Call {
  std::string template_name;
  std::string step;
  /// The names of the steps that lead here, with slashes. Empty for the entrypoint.
  std::string path;
  int depth = 0;

  Texts parameters;
  std::map<std::string, Source> artifacts;
  /// Parameters that are given, but whose values are not known yet. Only planning meets them.
  std::set<std::string> unknown;

  /// The template to run afterwards.
  std::string on_exit;
  /// It is the workflow's exit handler, and learns the status from its one dependency.
  bool is_handler = false;
  /// Which try of a `retryStrategy` it is, from 0.
  std::optional<int> retry;
  /// Its task has the resources that the template asks for.
  bool is_placed = false;

  /// The `nodeSelector` of the template whose step it is.
  Texts selector;
  /// The group whose limit keeps to a `parallelism`.
  std::string group;
  int group_limit = 0;
  /// For a loop under a `parallelism` that no group can keep to: how many items may run at once.
  int lanes = 0;
  step::ClaimHomes claim_homes;
};

void to_json(Json& json, const Source& source);
void from_json(const Json& json, Source& source);

/// Leaves out what is empty, since each task stores it.
Json encode(const Call& call);
Call decode_call(const Json& json);

/// The queue replaces `{jq.output}` and its like in parameters. These keep text as it is.
Json hide_placeholders(const Json& json);
Json reveal_placeholders(const Json& json);

/// `path` and one more step, shortened at the front if that is too long for a task's name.
std::string path_to(const std::string& path, const std::string& step);

/// The call of the entrypoint or the exit handler, whose arguments are the workflow's.
Call top_call(const Workflow& workflow, const Run& run, const std::string& template_name);

/// The call that a step makes, in the scope of its template. With `is_early`, arguments that have
/// no value yet are `unknown`, and not an error.
Call call_of_step(const Workflow& workflow, const Call& step_call, const Scope& scope,
                  bool is_early = false);

/// The variables inside a template. `globals` must outlive it.
Scope scope_of(const Workflow& workflow, const Call& call, const Scope& globals);

/// See step::InputArtifact::remote.
std::string remote_of(const Node& artifact, const Scope& scope);

/// What an item of `artifacts` names; nullopt if it is optional and absent.
std::optional<Source> source_of(const Node& artifact, const Scope& scope, bool is_optional);

/// Refuses a value that the `enum` of `declared` does not list.
void check_enum(const Node& declared, const std::string& value);

}  // namespace jobq::workflow
