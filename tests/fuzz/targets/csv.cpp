#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <string>

#include "base/text.hpp"
#include "jobs/ml/data/table_encoding.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/csv_table.hpp"
#include "tests/fuzz/target.hpp"

namespace jobq::fuzz {
namespace {

using ml::CsvTable;

std::string numbers_as_csv(const CsvTable& table) {
  std::ostringstream text;
  text << std::setprecision(17) << 'y';
  for (std::size_t column = 0; column < table.features.size(); ++column) {
    text << ",x" << column;
  }
  for (auto value = table.values.begin(); const float target : table.targets) {
    text << '\n' << target;
    for (std::size_t column = 0; column < table.features.size(); ++column) {
      text << ',' << *value++;
    }
  }
  return text.str();
}

}  // namespace

void try_input(std::string_view input) {
  const auto table = unless_refused<ml::Error>(
      [&] { return ml::parse_csv_table(std::string(input), {.target = "y"}); });
  if (!table) {
    return;
  }
  check(!table->values.empty() &&
        table->values.size() == table->targets.size() * table->features.size());
  check(table->labels.empty() || std::ranges::none_of(table->targets, [&](float target) {
          return target >= table->labels.size();
        }));
  check(std::ranges::all_of(table->warnings, is_message));
  // These go into a checkpoint's JSON.
  check(std::ranges::all_of(table->features, is_utf8) &&
        std::ranges::all_of(table->labels, is_utf8));

  const CsvTable again =
      ml::parse_csv_table(numbers_as_csv(*table), {.target = "y", .categories = ml::Categories()});
  const auto same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  check(std::ranges::equal(again.values, table->values, same) &&
        std::ranges::equal(again.targets, table->targets, same));

  ml::Examples rows{
      .shape = {std::ssize(table->features)}, .values = table->values, .targets = table->targets};
  if (const auto encoder =
          unless_refused<ml::Error>([&] { return ml::TableEncoder(*table, rows, {}); })) {
    check(std::ranges::all_of(encoder->describe(rows.values), is_message));
    encoder->encode(rows);
    check(std::ranges::all_of(rows.values, [](float value) { return std::isfinite(value); }));
  }
}

}  // namespace jobq::fuzz
