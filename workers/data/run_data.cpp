#include "workers/data/run_data.hpp"

#include <format>
#include <optional>

#include "base/errors.hpp"
#include "base/json_value.hpp"
#include "base/text.hpp"
#include "queue/model/data_sets.hpp"
#include "workers/data/data_copies.hpp"
#include "workers/run/workplace.hpp"

namespace jobq::workers {
namespace {

std::optional<std::string> place_of_source(const std::string& source, const DataPlaces& places,
                                           const std::string& upload) {
  if (const std::optional<std::string> rest = path_after(in_upload, source)) {
    return upload.empty() ? std::nullopt : std::optional(upload + *rest);
  }
  const auto found = places.find(source);
  return found == places.end() ? std::nullopt : std::optional(found->second);
}

void point_parameter_at(const std::string& place, const ParameterKey& key, Program& program) {
  JsonValue params = parse_json(program.params);
  if (const JsonValue* value = params.find(key.parameter); value && value->text == key.written) {
    params.set(key.parameter, JsonValue::string(place));
    program.params = params.dump();
  }
}

std::optional<std::string> source_behind(const std::string& path, const std::string& source,
                                         const protocol::Start& parent,
                                         const Workplace& workplace) {
  if (const std::optional<std::string> uploaded = path_after(in_upload, source)) {
    const auto rest = path_after(workplace.cwd_of(parent).native() + *uploaded, path);
    return rest ? std::optional(source + *rest) : std::nullopt;
  }
  return workplace.data_copies == nullptr ? std::nullopt
                                          : workplace.data_copies->original_of(path, source);
}

}  // namespace

std::set<std::string> sources_of(const protocol::Start& start) {
  std::set<std::string> sources;
  for (const auto& [key, source] : start.data) {
    if (source.starts_with('/')) {
      sources.insert(source);
    }
  }
  return sources;
}

DataPlaces find_data_in_place(const protocol::Start& start) {
  DataPlaces places;
  for (const std::string& source : sources_of(start)) {
    if (std::error_code missing; fs::exists(source, missing)) {
      places[source] = source;
    }
  }
  return places;
}

DataSets offer_data(const protocol::Start& start, const DataPlaces& places,
                    const std::string& upload, Program& program, Environment& environment) {
  DataSets named;
  JsonValue copies = JsonValue::object();
  for (const auto& [name, source] : start.data) {
    const std::optional<std::string> place = place_of_source(source, places, upload);
    const std::optional<ParameterKey> key = ParameterKey::read(name);
    if (!place && !key) {
      throw UserError(std::format(
          "its data set {} is not at {} on the queue's host; put it there, and retry the task",
          quote(name), quote(source)));
    }
    if (!place) {
      continue;
    }
    if (key) {
      point_parameter_at(*place, *key, program);
    } else {
      environment[data_variable(name)] = named[name] = *place;
    }
    copies.set(key ? key->written : source, JsonValue::string(*place));
  }
  if (!copies.items.empty()) {
    environment["JQ_COPIES"] = copies.dump();
  }
  return named;
}

void name_sources(std::vector<TaskSpec>& children, const protocol::Start& parent,
                  const Workplace& workplace) {
  for (TaskSpec& child : children) {
    for (auto& [key, path] : child.data) {
      for (const auto& [parents_key, source] : parent.data) {
        path = source_behind(path, source, parent, workplace).value_or(path);
      }
    }
  }
}

}  // namespace jobq::workers
