#include "jobs/ml/formats/csv_table.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/csv_columns.hpp"
#include "jobs/ml/formats/csv_number.hpp"
#include "jobs/ml/formats/csv_rows.hpp"
#include "jobs/ml/formats/text.hpp"

namespace jobq::ml {
namespace {

struct Cell {
  std::string_view text;
  std::int64_t row;
  std::string_view column;

  template <typename... Parts>
  [[nodiscard]] Error error(const Parts&... why) const {
    return Error("row ", row, ", column ", quote(column), ": ", why...);
  }
};

void require_value(const Cell& cell) {
  constexpr std::array<std::string_view, 8> gaps = {"",     "na", "n/a", "nan",
                                                    "null", "?",  "-",   "#n/a"};
  if (std::ranges::find(gaps, lowercase(cell.text)) != gaps.end()) {
    throw cell.error("the value is missing", cell.text.empty() ? "" : " (" + quote(cell.text) + ")",
                     "; fill it in or remove the row");
  }
}

/// Reads cells as numbers. One like 1,234 is settled at the end, by how the others are written.
class NumberReader {
 public:
  explicit NumberReader(DecimalMark mark) : mark_(mark) {}

  /// `numbers` must stay in place until settle().
  void append(const Cell& cell, std::vector<float>& numbers, std::string_view advice) {
    auto [point, comma] = read_number(cell.text);
    if (!point && !comma) {
      require_value(cell);
      throw cell.error(quote(cell.text), " is not a plain number; ", advice);
    }
    if ((mark_ == DecimalMark::point && !point) || (mark_ == DecimalMark::comma && !comma)) {
      throw cell.error(quote(cell.text), " does not fit the parameter 'decimal'");
    }
    if (point && comma && *point != *comma) {
      doubts_.push_back({.numbers = &numbers, .index = numbers.size(), .with_comma = *comma});
      const bool has_comma = cell.text.find(',') != std::string_view::npos;
      if (question_.empty() || (has_comma && !doubted_comma_)) {
        question_ = cell.error(quote(cell.text), " could be ", *point, " or ", *comma).what();
      }
      doubted_comma_ = doubted_comma_ || has_comma;
    }
    saw_point_ = saw_point_ || !comma;
    saw_comma_ = saw_comma_ || !point;
    numbers.push_back(point.value_or(comma.value_or(0)));
  }

  void settle(char delimiter) const {
    if (doubts_.empty() || decide(delimiter) == DecimalMark::point) {
      return;
    }
    for (const Doubt& doubt : doubts_) {
      doubt.numbers->at(doubt.index) = doubt.with_comma;
    }
  }

 private:
  struct Doubt {
    std::vector<float>* numbers;
    std::size_t index;
    float with_comma;
  };

  [[nodiscard]] DecimalMark decide(char delimiter) const {
    if (mark_ != DecimalMark::detect) {
      return mark_;
    }
    if (saw_point_ != saw_comma_) {
      return saw_point_ ? DecimalMark::point : DecimalMark::comma;
    }
    if (delimiter == ',' && !saw_comma_ && !doubted_comma_) {
      return DecimalMark::point;
    }
    throw Error(question_, "; set the parameter 'decimal' to point or comma");
  }

  DecimalMark mark_;
  bool saw_point_ = false;
  bool saw_comma_ = false;
  bool doubted_comma_ = false;
  std::string question_;
  std::vector<Doubt> doubts_;
};

/// Text without a digit, or with a letter. "12%" and "$5" are numbers gone wrong, not names.
bool is_name(std::string_view text) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const bool has_digit = text.find_first_of("0123456789") != std::string_view::npos;
  return !has_digit || std::ranges::any_of(text, is_letter);
}

bool holds_names(const std::vector<Cell>& cells) {
  const auto names = std::ranges::count_if(
      cells, [](const Cell& cell) { return !read_number(cell.text).any() && is_name(cell.text); });
  return std::cmp_greater(2 * names, cells.size());
}

/// Sorted, and regardless of letter case.
std::vector<std::string> distinct_names(const std::vector<Cell>& cells) {
  std::map<std::string, std::string_view> spellings;
  for (const Cell& cell : cells) {
    require_value(cell);
    spellings.emplace(name_key(cell.text), cell.text);
  }
  if (spellings.size() > 2 && 2 * spellings.size() > cells.size()) {
    throw cells[0].error(quote(cells[0].text), " is not a plain number, and with ",
                         spellings.size(), " different values in ", cells.size(),
                         " rows the column does not look like classes; remove any units, or "
                         "list the classes in the parameter 'labels'");
  }
  std::vector<std::string> names;
  names.reserve(spellings.size());
  for (const auto& [key, spelling] : spellings) {
    names.emplace_back(spelling);
  }
  return names;
}

std::vector<float> class_indexes(const std::vector<Cell>& cells,
                                 const std::vector<std::string>& labels) {
  std::unordered_map<std::string, float> index_of;
  for (const std::string& label : labels) {
    if (!index_of.emplace(name_key(label), static_cast<float>(index_of.size())).second) {
      throw Error("the parameter 'labels' lists ", quote(label), " twice");
    }
  }
  std::vector<float> indexes;
  for (const Cell& cell : cells) {
    const auto found = index_of.find(name_key(cell.text));
    if (found == index_of.end()) {
      require_value(cell);
      throw cell.error(quote(cell.text), " is none of the classes ", quote(listed(labels)));
    }
    indexes.push_back(found->second);
  }
  return indexes;
}

/// Among classes that have many rows, one with a single row is most likely another's misspelling.
std::vector<std::string> lone_classes(const std::vector<Cell>& cells, const CsvTable& table) {
  constexpr std::size_t many = 5;
  constexpr std::size_t most_warnings = 10;
  std::vector<std::string> warnings;
  if (cells.size() < many * table.labels.size()) {
    return warnings;
  }
  std::unordered_map<float, std::size_t> rows_in;
  for (const float target : table.targets) {
    ++rows_in[target];
  }
  for (std::size_t i = 0; i < cells.size() && warnings.size() < most_warnings; ++i) {
    if (rows_in.at(table.targets[i]) == 1) {
      const Error doubt = cells[i].error("no other row has the class ", quote(cells[i].text),
                                         "; mend it if it is misspelt");
      warnings.emplace_back(doubt.what());
    }
  }
  return warnings;
}

}  // namespace

CsvTable parse_csv_table(std::string bytes, const CsvOptions& options) {
  // How a workbook and an IDX file start. No encoding would help with those.
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with(std::string_view("\0\0\x08", 3))) {
    throw Error("it is not a text file; save it as CSV, or give the folder that holds IDX files");
  }
  const std::string text = to_utf8(std::move(bytes), options.encoding);
  CsvRows rows = CsvRows::at_header(text, options.target);
  CsvColumns columns(rows, options.target, options.features, options.exclude);
  NumberReader numbers(options.decimal);
  CsvTable table;
  for (const std::size_t column : columns.features()) {
    table.features.push_back(columns.name(column));
  }

  std::vector<std::pair<std::string, std::int64_t>> target_texts;
  while (rows.next()) {
    if (columns.is_header(rows)) {
      continue;  // Files that were joined repeat it.
    }
    columns.check(rows);
    for (const std::size_t column : columns.features()) {
      numbers.append(
          {.text = rows.cells()[column], .row = rows.row(), .column = columns.name(column)},
          table.values, "mend it, or name the column in the parameter 'exclude'");
    }
    target_texts.emplace_back(rows.cells()[columns.target()], rows.row());
  }
  if (target_texts.empty()) {
    throw Error("it has no rows below its header");
  }

  std::vector<Cell> targets;
  targets.reserve(target_texts.size());
  for (const auto& [target, row] : target_texts) {
    targets.push_back({.text = target, .row = row, .column = columns.name(columns.target())});
  }
  if (!options.labels.empty() || holds_names(targets)) {
    table.labels = options.labels.empty() ? distinct_names(targets) : options.labels;
    table.targets = class_indexes(targets, table.labels);
    if (options.labels.empty()) {
      table.warnings = lone_classes(targets, table);
    }
  } else {
    for (const Cell& cell : targets) {
      numbers.append(cell, table.targets, "mend it, or list the classes in the parameter 'labels'");
    }
  }
  numbers.settle(rows.delimiter());
  return table;
}

}  // namespace jobq::ml
