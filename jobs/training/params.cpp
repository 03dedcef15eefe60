#include "jobs/training/params.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <sstream>
#include <vector>

#include "base/text.hpp"
#include "jobs/ml/formats/text.hpp"

namespace jobq::training {
namespace {

std::vector<std::string> strings_in(const Json& list) {
  std::vector<std::string> strings;
  for (const Json& item : list.is_null() ? std::vector<Json>() : list.items()) {
    strings.push_back(item.as<std::string>());
  }
  return strings;
}

void check_range(const Json& rule, double number) {
  if (!std::isfinite(number)) {
    throw ml::Error("expected a finite number, found ", number);
  }
  if (!rule["minimum"].is_null() && number < rule["minimum"].as<double>()) {
    throw ml::Error("expected at least ", rule["minimum"].text(), ", found ", number);
  }
  if (!rule["maximum"].is_null() && number > rule["maximum"].as<double>()) {
    throw ml::Error("expected at most ", rule["maximum"].text(), ", found ", number);
  }
}

/// Paths become absolute, because checkpoints record them.
Json checked(const Json& rule, const Json& value) {
  const auto type = rule["type"].as<std::string>();
  if (type == "boolean") {
    return value.as<bool>();
  }
  if (type == "integer" || type == "number") {
    check_range(rule, type == "number" ? value.as<double>()
                                       : static_cast<double>(value.as<std::int64_t>()));
  } else if (type != "json") {
    const auto text = value.as<std::string>();
    const std::vector<std::string> choices = strings_in(rule["choices"]);
    const bool chosen = std::ranges::find(choices, text) != choices.end();
    if (text.empty()) {
      throw ml::Error("it is empty");
    }
    if (type == "path" && !chosen) {
      return std::filesystem::absolute(text).string();
    }
    if (!choices.empty() && !chosen) {
      throw ml::Error("expected one of ", ml::listed(choices), ", found ", quote(text));
    }
  }
  return value;
}

}  // namespace

Params::Params(std::string_view description)
    : description_(Json::from_text(description)), rules_(description_["params"].fields()) {
  for (const auto& [name, rule] : rules_) {
    set(name, rule["default"]);
  }
}

bool Params::knows(const std::string& name) const {
  return std::ranges::count(rules_, name, &task::Fields::value_type::first) > 0;
}

const Json& Params::rule_for(const std::string& name) const {
  const auto rule = std::ranges::find(rules_, name, &task::Fields::value_type::first);
  if (rule == rules_.end()) {
    throw Misuse("there is no parameter ", quote(name), "; 'jq-job ",
                 strings_in(description_["command"]).back(), " --help' lists them");
  }
  return rule->second;
}

void Params::set(const std::string& name, const Json& value) {
  if (value.is_null()) {
    return;
  }
  const Json& rule = rule_for(name);
  try {
    values_[name] = checked(rule, value);
  } catch (const std::runtime_error& error) {
    throw Misuse("parameter '", name, "': ", error.what());
  }
}

void Params::set_from_text(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw Misuse("expected NAME=VALUE after --param, found ", quote(assignment));
  }
  const std::string name(assignment.substr(0, equals));
  const std::string value(assignment.substr(equals + 1));
  const auto type = rule_for(name)["type"].as<std::string>();
  set(name, type == "string" || type == "path" ? Json(value) : Json::from_text(value));
}

void Params::check_exclusive() const {
  const Json groups = description_["exclusive"];
  for (const Json& group : groups.is_null() ? std::vector<Json>() : groups.items()) {
    const std::vector<std::string> names = strings_in(group);
    if (std::ranges::count_if(names, [&](const std::string& name) { return has(name); }) > 1) {
      throw Misuse("give only one of the parameters ", ml::listed(names));
    }
  }
}

std::vector<std::string> Params::names(const std::string& name) const {
  const auto as_typed = [](const Json& value) {
    return value.text().starts_with('"') ? value.as<std::string>() : value.text();
  };
  std::vector<std::string> names;
  if (const Json value = json(name); value.text().starts_with('[')) {
    for (const Json& item : value.items()) {
      names.push_back(as_typed(item));
    }
  } else if (!value.is_null()) {
    std::istringstream text(as_typed(value));
    for (std::string item; std::getline(text, item, ',');) {
      names.emplace_back(ml::trimmed(item));
    }
  }
  return names;
}

std::vector<double> Params::numbers(const std::string& name) const {
  std::vector<double> numbers;
  try {
    for (const std::string& item : names(name)) {
      numbers.push_back(Json::from_text(item).as<double>());
      check_range(rule_for(name), numbers.back());
    }
  } catch (const std::runtime_error& error) {
    throw Misuse("parameter '", name, "': ", error.what());
  }
  return numbers;
}

std::string Params::help() const {
  std::string text = description_["description"].as<std::string>() + ".\n\nParameters:\n";
  for (const auto& [name, rule] : rules_) {
    const std::vector<std::string> choices = strings_in(rule["choices"]);
    text +=
        ml::concat("  ", name, " (", rule["type"].as<std::string>(), choices.empty() ? "" : ": ",
                   join(choices, ", "), ")\n      ", rule["description"].as<std::string>());
    text += rule["default"].is_null() ? "\n" : " (default: " + rule["default"].text() + ")\n";
  }
  return text;
}

}  // namespace jobq::training
