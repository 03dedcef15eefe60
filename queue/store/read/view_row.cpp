#include "queue/store/read/view_row.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <ctime>
#include <format>
#include <stdexcept>
#include <utility>

#include "base/errors.hpp"
#include "queue/model/metrics.hpp"
#include "queue/store/columns.hpp"

namespace jobq::store {
namespace {

constexpr auto json_columns =
    std::to_array<std::string_view>({"command", "params", "result", "tags", "labels", "volumes",
                                     "queue_volumes", "data", "devices", "metrics", "run_params"});

struct ToJson {
  std::string_view column;

  JsonValue operator()(std::monostate /*null*/) const { return {}; }
  JsonValue operator()(std::int64_t whole) const {
    return JsonValue::number(std::to_string(whole));
  }
  JsonValue operator()(double real) const { return json_number(real); }
  JsonValue operator()(std::string text) const {
    try {
      if (std::ranges::count(json_columns, column) > 0) {
        return parse_json(text, deepest_stored_json);
      }
    } catch (const UserError&) {  // NOLINT(bugprone-empty-catch): a damaged row is shown as it is.
    }
    return JsonValue::string(std::move(text));
  }
};

template <typename T>
T leading_number(std::string_view text) {
  T number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

const JsonValue& ViewRow::operator[](std::string_view column) const {
  const JsonValue* value = json.find(column);
  if (!value) {
    throw std::logic_error("the view has no column " + std::string(column));
  }
  return *value;
}

bool ViewRow::has(std::string_view column) const {
  return !(*this)[column].is(JsonValue::Kind::null);
}

std::string ViewRow::text(std::string_view column) const {
  return has(column) ? (*this)[column].word() : "";
}

std::int64_t ViewRow::integer(std::string_view column) const {
  return leading_number<std::int64_t>((*this)[column].text);
}

double ViewRow::number(std::string_view column) const {
  return number_of((*this)[column]).value_or(0);
}

std::optional<Instant> ViewRow::time(std::string_view column) const {
  std::tm parts{};
  const char* fraction = ::strptime((*this)[column].text.c_str(), "%Y-%m-%dT%H:%M:%S.", &parts);
  if (!fraction) {
    return std::nullopt;
  }
  return Instant(std::chrono::seconds(::timegm(&parts)) + Millis(leading_number<int>(fraction)));
}

TaskState ViewRow::state() const {
  return from_name<TaskState>((*this)["state"].text).value();
}

std::vector<ViewRow> read_rows(Rows rows) {
  std::vector<ViewRow> all;
  while (rows.next()) {
    std::vector<JsonValue>& columns = all.emplace_back().json.items;
    columns.reserve(static_cast<std::size_t>(rows.column_count()));
    for (int index = 0; index < rows.column_count(); ++index) {
      std::string name = rows.column_name(index);
      columns.push_back(std::visit(ToJson{name}, rows.cell(index)));
      columns.back().key = std::move(name);
    }
  }
  return all;
}

JsonValue json_number(double number) {
  const auto name = non_finite_name(number);
  return name ? JsonValue::string(std::string(*name))
              : JsonValue::number(std::format("{}", number));
}

std::optional<double> number_of(const JsonValue& value) {
  if (value.is(JsonValue::Kind::number)) {
    return std::strtod(value.text.c_str(), nullptr);
  }
  return value.is(JsonValue::Kind::string) ? non_finite_value(value.text) : std::nullopt;
}

}  // namespace jobq::store
