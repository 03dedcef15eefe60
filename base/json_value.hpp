#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.hpp"

namespace jobq {

/// JSON that remembers how it was written: numbers keep their literal, and members their order.
/// nlohmann::json would turn `1e-3` into `0.001`, and `{lr}` must give back the user's own text.
struct JsonValue {
  enum class Kind : std::uint8_t { null, boolean, number, string, array, object };

  Kind kind = Kind::null;
  /// A string's content, or the literal of any other scalar.
  std::string text = "null";
  /// An array's elements, or an object's members.
  std::vector<JsonValue> items;
  /// Its name, if it is a member of an object.
  std::string key;

  static JsonValue string(std::string text) { return {Kind::string, std::move(text)}; }
  static JsonValue number(std::string literal) { return {Kind::number, std::move(literal)}; }
  static JsonValue boolean(bool value) { return {Kind::boolean, value ? "true" : "false"}; }
  static JsonValue array(std::vector<JsonValue> elements = {}) {
    return {Kind::array, "", std::move(elements)};
  }
  static JsonValue object() { return {Kind::object, ""}; }

  /// A number or a boolean if `text` is exactly one in JSON, else a string.
  static JsonValue infer(std::string text);

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  [[nodiscard]] bool is_container() const { return is(Kind::array) || is(Kind::object); }

  /// Null if there is no such member.
  [[nodiscard]] const JsonValue* find(std::string_view name) const;
  /// Replaces the member, or adds it at the end.
  void set(std::string name, JsonValue value);
  /// The same for each of `members` in turn, without a search through all for each.
  void set_all(std::vector<JsonValue> members);

  /// Compact JSON.
  [[nodiscard]] std::string dump() const;
  void dump_to(std::string& json) const;
  /// As a word of a command: a string without its quotes, anything else as JSON.
  [[nodiscard]] std::string word() const { return is_container() ? dump() : text; }
};

/// The member named `key`, else the one that its dots lead to; null if there is none.
const JsonValue* find_by_path(const JsonValue& object, std::string_view key);

class JsonError : public UsageError {
 public:
  JsonError(const std::string& reason, std::size_t offset) : UsageError(reason), offset_(offset) {}

  /// How many bytes had been read; 0 if the fault is not in the syntax.
  [[nodiscard]] std::size_t offset() const { return offset_; }

 private:
  std::size_t offset_;
};

inline constexpr std::size_t deepest_json = 64;
/// For what a user or a task writes. A value takes a hundred bytes, however short its text.
inline constexpr std::size_t most_json_values = 1'000'000;

/// Throws JsonError, also for a repeated key and for going past either limit.
JsonValue parse_json(std::string_view json, std::size_t deepest = deepest_json,
                     std::size_t most_values = SIZE_MAX);

}  // namespace jobq
