#include "jobs/sweep/settings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <limits>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "jobs/sweep/numbers.hpp"

namespace jobq::sweep {
namespace {

constexpr std::int64_t most_trials = 10'000;
constexpr std::size_t most_rungs = 64;

/// Nullopt if it is missing or null.
std::optional<std::string> word_of(const JsonValue& params, std::string_view name) {
  const JsonValue* value = params.find(name);
  return value == nullptr || value->is(JsonValue::Kind::null) ? std::nullopt
                                                              : std::optional(value->word());
}

std::size_t read_count(const JsonValue& params, std::string_view name, std::size_t fallback) {
  const std::optional<std::string> word = word_of(params, name);
  if (!word) {
    return fallback;
  }
  const std::int64_t count = read_whole_number(*word).value_or(0);
  if (count < 1 || count > most_trials) {
    throw UsageError(std::format("{} cannot be {}; give a whole number from 1 to {}", name,
                                 quote(*word), most_trials));
  }
  return static_cast<std::size_t>(count);
}

std::optional<double> read_finite(const JsonValue& params, std::string_view name) {
  const std::optional<std::string> word = word_of(params, name);
  const std::optional<double> number = word ? read_number(*word) : std::nullopt;
  if (word && !(number && std::isfinite(*number))) {
    throw UsageError(std::format("{} cannot be {}; give a number", name, quote(*word)));
  }
  return number;
}

std::uint64_t read_seed(std::string_view text) {
  std::int64_t seed = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
  if (error != std::errc{} || end != text.end()) {
    throw UsageError(std::format("seed cannot be {}; give a whole number", quote(text)));
  }
  return static_cast<std::uint64_t>(seed);
}

Goal read_goal(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::string_view metric = trim(text.substr(0, colon));
  if (metric.empty()) {
    throw UsageError("the goal names no metric; write one like loss:min or accuracy:max");
  }
  const std::string_view way = colon == std::string_view::npos ? "" : trim(text.substr(colon + 1));
  if (way != "min" && way != "max") {
    throw UsageError(std::format("the goal {} does not end in :min or :max; write {} or {}",
                                 quote(text), quote(std::format("{}:min", metric)),
                                 quote(std::format("{}:max", metric))));
  }
  return {.metric = std::string(metric), .is_max = way == "max"};
}

/// Takes `1,3,9` as well as `[1,3,9]`, since people type it for `jq edit`.
std::vector<std::int64_t> read_rungs(std::string_view text) {
  const bool is_array = text.starts_with('[') && text.ends_with(']');
  const std::string_view list = is_array ? text.substr(1, text.size() - 2) : text;
  std::vector<std::int64_t> rungs;
  for (const std::string& part : nonempty_parts(list, ',')) {
    const std::int64_t step = read_whole_number(trim(part)).value_or(-1);
    if (step <= (rungs.empty() ? -1 : rungs.back())) {
      throw UsageError(
          std::format("the rungs {} are not rising steps; write them like 1,3,9", quote(list)));
    }
    rungs.push_back(step);
  }
  if (rungs.size() > most_rungs) {
    throw UsageError(
        std::format("there are more rungs than the limit of {}; give fewer", most_rungs));
  }
  return rungs;
}

SamplerKind read_sampler(std::string_view name) {
  const std::vector<std::string> names = {"tpe", "random", "grid"};
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw UsageError(std::format("the sampler {} is not tpe, random or grid{}", quote(name),
                                 did_you_mean(name, names)));
  }
  return static_cast<SamplerKind>(found - names.begin());
}

void check_grid(const Space& space) {
  if (const auto range = std::ranges::find_if_not(space, &Dimension::is_discrete);
      range != space.end()) {
    throw UsageError(std::format(
        "a grid cannot cover the continuous range of {}; list its values in choice(...), or use "
        "the sampler tpe or random",
        quote(range->name)));
  }
  if (count_points(space) > most_trials) {
    throw UsageError(std::format(
        "the grid has more points than the limit of {}; list fewer values, or use the sampler tpe "
        "or random",
        most_trials));
  }
}

JsonValue read_trial_entry(const JsonValue* entry) {
  if (entry == nullptr) {
    return JsonValue::object();
  }
  const JsonValue* params = entry->find("params");
  if (!entry->is(JsonValue::Kind::object) ||
      (params != nullptr && !params->is(JsonValue::Kind::object))) {
    throw UsageError(R"(trial is not an entry; write one like {"job": "train", "params": {}})");
  }
  return *entry;
}

}  // namespace

double Goal::cost_of(double value) const {
  if (!std::isfinite(value)) {
    return std::numeric_limits<double>::infinity();
  }
  return is_max ? -value : value;
}

Settings read_settings(const JsonValue& params) {
  const JsonValue* space = params.find("space");
  Settings settings{.goal = read_goal(word_of(params, "goal").value_or("")),
                    .space = read_space(space == nullptr ? JsonValue() : *space),
                    .trial = read_trial_entry(params.find("trial")),
                    .trials = read_count(params, "trials", most_trials),
                    .parallel = read_count(params, "parallel", 4),
                    .rungs = read_rungs(word_of(params, "rungs").value_or("")),
                    .sampler = read_sampler(word_of(params, "sampler").value_or("tpe")),
                    .seed = read_seed(word_of(params, "seed").value_or("0")),
                    .time_budget = read_finite(params, "time_budget"),
                    .target = read_finite(params, "target"),
                    .keep_trials = read_count(params, "keep_trials", 3),
                    .give_up_after = read_count(params, "give_up_after", 5)};
  if (settings.time_budget.value_or(0) < 0) {
    throw UsageError("time_budget cannot be negative; give a number of seconds");
  }
  if (settings.sampler == SamplerKind::grid) {
    check_grid(settings.space);
  }
  return settings;
}

}  // namespace jobq::sweep
