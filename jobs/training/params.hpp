#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <jobq/json.hpp>

#include "jobs/ml/error.hpp"

namespace jobq::training {

using task::Json;

/// A fault in the command line or the parameters.
struct Misuse : ml::Error {
  using Error::Error;
};

/// A job's parameters, checked against its description in jobs.d, which also gives the defaults.
class Params {
 public:
  explicit Params(std::string_view description);

  /// Throws Misuse if there is no such parameter or the value does not suit it. Null is no value.
  void set(const std::string& name, const Json& value);

  /// As set(), from NAME=VALUE as people type it.
  void set_from_text(std::string_view assignment);

  /// Throws Misuse if parameters that exclude each other are both set.
  void check_exclusive() const;

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }

  template <typename T>
  [[nodiscard]] std::optional<T> find(const std::string& name) const {
    return has(name) ? std::optional<T>(values_.at(name).as<T>()) : std::nullopt;
  }

  /// For a parameter that is known to have a value.
  template <typename T>
  [[nodiscard]] T get(const std::string& name) const {
    return values_.at(name).as<T>();
  }

  /// Null if it has no value.
  [[nodiscard]] Json json(const std::string& name) const {
    return has(name) ? values_.at(name) : Json();
  }

  /// Whether the job has such a parameter.
  [[nodiscard]] bool knows(const std::string& name) const;

  /// Those that have a value.
  [[nodiscard]] task::Fields fields() const { return {values_.begin(), values_.end()}; }

  /// From a JSON list, or from text with commas between the names; empty if it has no value.
  [[nodiscard]] std::vector<std::string> names(const std::string& name) const;

  /// The same for finite numbers. Throws Misuse.
  [[nodiscard]] std::vector<double> numbers(const std::string& name) const;

  /// What the job does, and each parameter with its meaning.
  [[nodiscard]] std::string help() const;

 private:
  [[nodiscard]] const Json& rule_for(const std::string& name) const;

  Json description_;
  task::Fields rules_;  ///< Taken apart once, since Json does so anew for each look.
  std::map<std::string, Json> values_;
};

}  // namespace jobq::training
