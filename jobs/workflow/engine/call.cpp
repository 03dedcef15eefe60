#include "jobs/workflow/engine/call.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "jobs/workflow/engine/placement.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/file/check.hpp"

namespace jobq::workflow {

void to_json(Json& json, const Source& source) {
  if (source.is_in_task()) {
    json = {{"task", source.task}, {"path", source.path}};
  } else {
    json = source.raw ? Json{{"raw", *source.raw}} : Json{{"remote", source.remote}};
  }
}

void from_json(const Json& json, Source& source) {
  source = {.task = json.value("task", std::int64_t{0}),
            .path = json.value("path", ""),
            .remote = json.value("remote", "")};
  if (json.contains("raw")) {
    source.raw = json.at("raw").get<std::string>();
  }
}

namespace {

/// Calls `visit` with the key and the member of each field that travels as it is.
void for_each_field(auto& call, const auto& visit) {
  visit("in", call.template_name);
  visit("step", call.step);
  visit("path", call.path);
  visit("depth", call.depth);
  visit("parameters", call.parameters);
  visit("artifacts", call.artifacts);
  visit("on_exit", call.on_exit);
  visit("handler", call.is_handler);
  visit("placed", call.is_placed);
  visit("selector", call.selector);
  visit("group", call.group);
  visit("group_limit", call.group_limit);
  visit("lanes", call.lanes);
  visit("claim_homes", call.claim_homes);
}

void add_inputs(Scope& scope, const Template& target, const Call& call) {
  Json all = Json::array();
  bool is_whole = true;
  for (const Node& input : target.node["inputs"]["parameters"].items) {
    const std::string& name = input["name"].text;
    const auto given = call.parameters.find(name);
    try {
      if (call.unknown.contains(name)) {
        throw Unresolved(name);
      }
      const std::string value =
          given != call.parameters.end()
              ? given->second
              : scope.fill(input["value"] ? input["value"] : input["default"]);
      check_enum(input, value);
      scope.values["inputs.parameters." + name] = value;
      all.push_back({{"name", name}, {"value", value}});
    } catch (const Unresolved&) {
      is_whole = false;  // Whatever uses it will say so.
    }
  }
  if (is_whole) {
    scope.values["inputs.parameters"] = dump(all);
  }
}

/// As on Argo, an input's default stands in for the output of a step that was left out.
bool gives_way_to_default(const Node& argument, const Template& target, const Scope& scope) {
  const std::string_view text = trim(argument["value"].text);
  const std::vector<Tag> tags = tags_in(text);
  if (!target.node["inputs"]["parameters"].named(argument["name"].text)["default"] ||
      tags.size() != 1 || tags[0].end - tags[0].start != text.size() || tags[0].is_expression) {
    return false;
  }
  const std::string variable(tags[0].content);
  const std::size_t end_of_step = variable.find(".outputs.");
  if (end_of_step == std::string::npos) {
    return false;
  }
  const std::string& status = scope.value(variable.substr(0, end_of_step) + ".status");
  return status == "Skipped" || status == "Omitted";
}

}  // namespace

Json encode(const Call& call) {
  Json json = Json::object();
  for_each_field(call, [&]<typename T>(const char* key, const T& member) {
    if (const Json value = member; value != Json(T{})) {
      json[key] = value;
    }
  });
  if (call.retry) {
    json["retry"] = *call.retry;
  }
  return hide_placeholders(json);
}

Call decode_call(const Json& json) {
  const Json plain = reveal_placeholders(json);
  Call call;
  for_each_field(call, [&](const char* key, auto& member) { member = plain.value(key, member); });
  if (plain.contains("retry")) {
    call.retry = plain.at("retry").get<int>();
  }
  return call;
}

Json hide_placeholders(const Json& json) {
  return Json::parse(replace_all(dump(json), "{jq", "{jq-"));
}

Json reveal_placeholders(const Json& json) {
  return Json::parse(replace_all(dump(json), "{jq-", "{jq"));
}

std::string path_to(const std::string& path, const std::string& step) {
  constexpr std::size_t longest = 400;
  if (path.size() > longest) {
    return "..." + path.substr(std::min(path.find('/', path.size() - longest), path.size())) + "/" +
           step;
  }
  return path.empty() ? step : path + "/" + step;
}

Call top_call(const Workflow& workflow, const Run& run, const std::string& template_name) {
  Call call{.template_name = template_name};
  const Node& inputs = workflow.find(template_name).node["inputs"];
  for (const auto& [name, value] : run.parameters) {
    if (inputs["parameters"].named(name)) {
      call.parameters[name] = value;
    }
  }
  for (const Node& artifact : workflow.spec()["arguments"]["artifacts"].items) {
    if (!has_own_source(artifact)) {
      throw Error("an artifact that a workflow starts with needs 'raw', 'git', 'http' or 's3'",
                  artifact.line);
    }
    call.artifacts[artifact["name"].text] =
        source_of(artifact, global_scope(workflow, run), false).value();
  }
  return call;
}

Call call_of_step(const Workflow& workflow, const Call& step_call, const Scope& scope,
                  bool is_early) {
  const Template& parent = workflow.find(step_call.template_name);
  const Step& step = parent.step(step_call.step);
  const Template& target = workflow.target_of(step);
  Call call{.template_name = target.name,
            .path = path_to(step_call.path, step.name),
            .depth = step_call.depth + 1,
            .on_exit = step.node["onExit"].text,
            .selector = read_selector(parent.node["nodeSelector"], scope),
            .group = step_call.group,
            .group_limit = step_call.group_limit,
            .claim_homes = step_call.claim_homes};
  for (const Node& argument : step.node["arguments"]["parameters"].items) {
    try {
      if (argument["value"]) {
        call.parameters.emplace(argument["name"].text, scope.fill(argument["value"]));
      }
    } catch (const Unresolved&) {
      if (is_early) {
        call.unknown.insert(argument["name"].text);
      } else if (!gives_way_to_default(argument, target, scope)) {
        throw;
      }
    }
  }
  for (const Node& argument : step.node["arguments"]["artifacts"].items) {
    const std::string& name = argument["name"].text;
    const bool is_optional = is_early || argument["optional"].is_true() ||
                             target.node["inputs"]["artifacts"].named(name)["optional"].is_true();
    if (const std::optional<Source> source = source_of(argument, scope, is_optional)) {
      call.artifacts[name] = *source;
    }
  }
  return call;
}

Scope scope_of(const Workflow& workflow, const Call& call, const Scope& globals) {
  const Template& target = workflow.find(call.template_name);
  Scope scope{.outer = &globals};
  if (call.retry) {
    scope.values["retries"] = std::to_string(*call.retry);
  }
  add_inputs(scope, target, call);
  for (const Node& input : target.node["inputs"]["artifacts"].items) {
    const std::string& name = input["name"].text;
    const auto given = call.artifacts.find(name);
    if (const auto source =
            given != call.artifacts.end() ? given->second : source_of(input, scope, true)) {
      scope.artifacts["inputs.artifacts." + name] = *source;
    }
  }
  return scope;
}

std::string remote_of(const Node& artifact, const Scope& scope) {
  Node remote{.kind = Node::Kind::map};
  std::ranges::copy_if(artifact.items, std::back_inserter(remote.items), [](const Node& field) {
    return field.key == "git" || field.key == "http" || field.key == "s3" || field.key == "archive";
  });
  return scope.fill(remote);
}

std::optional<Source> source_of(const Node& artifact, const Scope& scope, bool is_optional) {
  try {
    if (artifact["raw"]) {
      return Source{.raw = scope.fill(artifact["raw"]["data"])};
    }
    if (has_own_source(artifact)) {
      return Source{.remote = remote_of(artifact, scope)};
    }
    if (!artifact["from"]) {
      return std::nullopt;
    }
    Source source = scope.artifact(artifact_variable(artifact["from"]));
    if (const Node& part = artifact["subPath"]) {
      const std::filesystem::path path = std::filesystem::path(scope.fill(part)).lexically_normal();
      if (!source.is_in_task() || path.is_absolute() || (!path.empty() && *path.begin() == "..")) {
        throw Error("'subPath' must lead to something inside a folder", part.line);
      }
      source.path += "/" + path.string();
    }
    return source;
  } catch (Unresolved& error) {
    if (is_optional) {
      return std::nullopt;
    }
    error.place_at(artifact.line);
    throw;
  }
}

void check_enum(const Node& declared, const std::string& value) {
  std::vector<std::string> choices;
  for (const Node& choice : declared["enum"].items) {
    choices.push_back(choice.text);
  }
  if (!choices.empty()) {
    require_among(choices, value, "the parameter " + quote(declared["name"].text) + " cannot be",
                  declared["enum"].line);
  }
}

}  // namespace jobq::workflow
