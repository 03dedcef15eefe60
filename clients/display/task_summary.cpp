#include "clients/display/task_summary.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/text.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/sweeps.hpp"
#include "queue/intake/job_catalogue.hpp"

namespace jobq::display {
namespace {

JsonValue read_defaults(const std::string& job) {
  JsonValue defaults = JsonValue::object();
  try {
    const Origin here{.cwd = fs::current_path(), .environment = current_environment()};
    intake::JobCatalogue catalogue(here);
    for (const intake::JobParameter& parameter : catalogue.find(job).params) {
      if (parameter.default_value) {
        defaults.set(parameter.name, *parameter.default_value);
      }
    }
  } catch (const std::runtime_error&) {
    return {};  // The job is unknown here, so nothing of it is hidden.
  }
  return defaults;
}

/// A list may have a million tasks of one job, so its description is read only once.
const JsonValue& defaults_of(const store::ViewRow& task) {
  const std::string job = task.text("job");
  thread_local std::map<std::string, JsonValue> known;
  const auto [place, is_new] = known.try_emplace(job);
  if (is_new) {
    place->second = read_defaults(job);
  }
  return place->second;
}

bool has_member(const JsonValue& object, const JsonValue& member) {
  const JsonValue* value = object.find(member.key);
  return value != nullptr && value->word() == member.word();
}

}  // namespace

std::string summarise_params(const store::ViewRow& task) {
  if (is_sweep(task)) {
    return summarise_search(task);
  }
  JsonValue params = shown_params(task);
  const JsonValue& defaults = defaults_of(task);
  std::erase_if(params.items, [&](const JsonValue& param) { return has_member(defaults, param); });
  return describe_pairs(params);
}

std::string summarise_program(const store::ViewRow& task) {
  if (!task.has("job")) {
    return describe_program(task);
  }
  const std::string params = summarise_params(task);
  return task.text("job") + (params.empty() ? "" : " " + params);
}

std::string name_or_program(const store::ViewRow& task) {
  return task.has("name") ? task.text("name") : summarise_program(task);
}

std::string summarise_outcome(store::Store& store, const store::ViewRow& task) {
  if (task.has("error")) {
    return (task.integer("stopped") != 0 ? "stopped: " : "") + first_line(task.text("error"));
  }
  return is_sweep(task) ? summarise_standing(read_standing(store, task))
                        : describe_pairs(task["result"], true);
}

std::string label_among(const store::ViewRow& task, const std::vector<store::ViewRow>& all) {
  const auto has_same_name = [&](const store::ViewRow& other) {
    return other.text("name") == task.text("name");
  };
  if (task.has("name") && std::ranges::count_if(all, has_same_name) == 1) {
    return task.text("id") + ": " + task.text("name");
  }
  JsonValue params = shown_params(task);
  std::erase_if(params.items, [&](const JsonValue& param) {
    return std::ranges::all_of(
        all, [&](const store::ViewRow& other) { return has_member(other["params"], param); });
  });
  return task.text("id") + ": " +
         (params.items.empty() ? summarise_program(task) : describe_pairs(params));
}

}  // namespace jobq::display
