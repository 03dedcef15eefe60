#include "base/json_value.hpp"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace jobq {
namespace {

using Json = nlohmann::json;
using Kind = JsonValue::Kind;

/// The library's message without its code, its position and its copy of the input, and in plainer
/// words for the commonest slips.
std::string reason_of(const Json::exception& error) {
  std::string_view message = error.what();
  const std::size_t dash = message.find(" - ");
  message.remove_prefix(dash != std::string_view::npos ? dash + 3 : message.find("] ") + 2);
  message = message.substr(0, message.find("; last read:"));
  if (message.starts_with("invalid literal")) {
    return "text needs double quotes, and the only bare words are true, false and null";
  }
  if (message.starts_with("unexpected '}'; expected string") ||
      message.starts_with("unexpected ']'; expected '['")) {
    return "a comma comes before a closing bracket; remove it";
  }
  if (message.find("empty input") != std::string_view::npos) {
    return "it is empty";
  }
  return std::string(message.substr(0, message.find(" parsing '")));
}

/// Takes the events of nlohmann's parser.
class TreeBuilder {
 public:
  TreeBuilder(std::size_t deepest, std::size_t most_values)
      : deepest_(deepest), most_values_(most_values) {}

  JsonValue take() { return std::move(root_); }

  bool null() { return add(Kind::null, "null"); }
  bool boolean(bool value) { return add(Kind::boolean, value ? "true" : "false"); }
  bool number_unsigned(std::uint64_t value) { return add(Kind::number, std::to_string(value)); }
  // Only a literal with a minus sign arrives here.
  bool number_integer(std::int64_t value) {
    return add(Kind::number, value == 0 ? "-0" : std::to_string(value));
  }
  bool number_float(double, const std::string& literal) { return add(Kind::number, literal); }
  bool string(const std::string& text) { return add(Kind::string, text); }
  static bool binary(const Json::binary_t&) { return false; }

  bool key(const std::string& name) {
    key_ = name;
    return true;
  }
  bool start_object(std::size_t) { return open(Kind::object); }
  bool start_array(std::size_t) { return open(Kind::array); }
  bool end_object() {
    refuse_repeated_keys(*open_.back());
    return end_array();
  }
  bool end_array() {
    open_.pop_back();
    return true;
  }

  static bool parse_error(std::size_t offset, const std::string&, const Json::exception& error) {
    throw JsonError("not valid JSON: " + reason_of(error), offset);
  }

 private:
  bool add(Kind kind, std::string_view text) {
    if (++values_ > most_values_) {
      throw JsonError("JSON holds more values than the limit of " + std::to_string(most_values_) +
                          "; put the data in a file of its own",
                      0);
    }
    JsonValue& value = open_.empty() ? root_ : open_.back()->items.emplace_back();
    value.kind = kind;
    value.text = text;
    value.key.swap(key_);
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() == deepest_) {
      throw JsonError(
          "JSON is nested deeper than the limit of " + std::to_string(deepest_) + " levels", 0);
    }
    add(kind, "");
    open_.push_back(open_.empty() ? &root_ : &open_.back()->items.back());
    // Only the first few: a huge text of empty arrays must not take many times its size.
    open_.back()->items.reserve(++opened_ <= usual_items ? usual_items : 0);
    return true;
  }

  void refuse_repeated_keys(const JsonValue& object) {
    keys_.clear();
    keys_.reserve(usual_items);
    for (const JsonValue& member : object.items) {
      keys_.emplace_back(member.key);
    }
    std::ranges::sort(keys_);
    if (const auto twin = std::ranges::adjacent_find(keys_); twin != keys_.end()) {
      throw JsonError("the key " + quote(*twin) + " is given twice; keep one", 0);
    }
  }

  static constexpr std::size_t usual_items = 8;

  std::size_t deepest_;
  std::size_t most_values_;
  std::size_t values_ = 0;
  std::size_t opened_ = 0;
  JsonValue root_;
  /// Only the last of them grows, so the pointers stay good.
  std::vector<JsonValue*> open_;
  std::string key_;
  std::vector<std::string_view> keys_;
};

void dump_string(const std::string& text, std::string& json) {
  const bool is_plain = std::ranges::all_of(
      text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
  if (is_plain) {
    json.append(1, '"').append(text).append(1, '"');
  } else {
    json += Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
}

}  // namespace

JsonValue JsonValue::infer(std::string text) {
  if (text == "true" || text == "false") {
    return {Kind::boolean, std::move(text)};
  }
  const bool is_number =
      text.find_first_not_of("0123456789+-.eE") == std::string::npos && Json::accept(text);
  return {is_number ? Kind::number : Kind::string, std::move(text)};
}

const JsonValue* JsonValue::find(std::string_view name) const {
  const auto member = std::ranges::find(items, name, &JsonValue::key);
  return is(Kind::object) && member != items.end() ? &*member : nullptr;
}

void JsonValue::set(std::string name, JsonValue value) {
  const auto member = std::ranges::find(items, name, &JsonValue::key);
  value.key = std::move(name);
  if (member == items.end()) {
    items.push_back(std::move(value));
  } else {
    *member = std::move(value);
  }
}

void JsonValue::set_all(std::vector<JsonValue> members) {
  std::map<std::string, std::size_t> places;
  for (std::size_t place = 0; place < items.size(); ++place) {
    places.emplace(items[place].key, place);
  }
  for (JsonValue& member : members) {
    const auto [entry, is_new] = places.emplace(member.key, items.size());
    (is_new ? items.emplace_back() : items[entry->second]) = std::move(member);
  }
}

std::string JsonValue::dump() const {
  std::string json;
  dump_to(json);
  return json;
}

void JsonValue::dump_to(std::string& json) const {
  if (is(Kind::string)) {
    dump_string(text, json);
    return;
  }
  if (!is_container()) {
    json += text;
    return;
  }
  json += is(Kind::object) ? '{' : '[';
  for (const JsonValue& item : items) {
    if (&item != items.data()) {
      json += ',';
    }
    if (is(Kind::object)) {
      dump_string(item.key, json);
      json += ':';
    }
    item.dump_to(json);
  }
  json += is(Kind::object) ? '}' : ']';
}

JsonValue parse_json(std::string_view json, std::size_t deepest, std::size_t most_values) {
  // The library would take a zero byte for the end, and drop what follows.
  if (const std::size_t zero = json.find('\0'); zero != std::string_view::npos) {
    throw JsonError("not valid JSON: it holds a zero byte", zero + 1);
  }
  TreeBuilder builder(deepest, most_values);
  Json::sax_parse(json, &builder);
  return builder.take();
}

const JsonValue* find_by_path(const JsonValue& object, std::string_view key) {
  if (const JsonValue* member = object.find(key)) {
    return member;
  }
  const std::size_t dot = key.find('.');
  const JsonValue* inner = object.find(key.substr(0, dot));
  return inner ? find_by_path(*inner, key.substr(dot + 1)) : nullptr;
}

}  // namespace jobq
