#include "jobs/ml/formats/csv_table.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/csv_columns.hpp"
#include "jobs/ml/formats/csv_number.hpp"
#include "jobs/ml/formats/csv_rows.hpp"
#include "jobs/ml/formats/csv_survey.hpp"
#include "jobs/ml/formats/text.hpp"

namespace jobq::ml {
namespace {

constexpr float missing = std::numeric_limits<float>::quiet_NaN();

struct Cell {
  std::string_view text;
  std::int64_t row;
  std::string_view column;

  template <typename... Parts>
  [[nodiscard]] Error error(const Parts&... why) const {
    return Error("row ", row, ", column ", quote(column), ": ", why...);
  }
};

/// Reads cells as numbers. One like 1,234 is settled at the end, by how the others are written.
class NumberReader {
 public:
  explicit NumberReader(DecimalMark mark) : mark_(mark) {}

  /// `numbers` must stay in place until settle().
  void append(const Cell& cell, std::vector<float>& numbers, std::string_view advice) {
    auto [point, comma] = read_number(cell.text);
    if (!point && !comma) {
      if (!is_missing_number(cell.text)) {
        throw cell.error(quote(cell.text), " is not a plain number; ", advice);
      }
      numbers.push_back(missing);
      return;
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

/// Numbers the different texts of a column as they come.
class TextIndex {
 public:
  float index_of(const Cell& cell) {
    if (is_gap(cell.text)) {
      return missing;
    }
    const auto [entry, is_new] = indexes_.try_emplace(category_key(cell.text), texts_.size());
    if (is_new) {
      texts_.emplace_back(cell.text);
    }
    only_rows_.resize(texts_.size());
    only_rows_[entry->second] = is_new ? cell.row : 0;
    ++filled_;
    return static_cast<float>(entry->second);
  }

  [[nodiscard]] const std::vector<std::string>& texts() const { return texts_; }

  /// Among a few categories that have many rows, one with a single row may be a misspelling.
  void warn_of_lone_text(std::string_view column, std::vector<std::string>& warnings) const {
    const auto lone = std::ranges::find_if(only_rows_, [](std::int64_t row) { return row > 0; });
    if (lone != only_rows_.end() && texts_.size() <= 10 && filled_ >= 5 * texts_.size()) {
      const Cell cell{
          .text = *(texts_.begin() + (lone - only_rows_.begin())), .row = *lone, .column = column};
      warnings.emplace_back(cell.error("no other row has the category ", quote(cell.text),
                                       "; mend it if it is misspelt")
                                .what());
    }
  }

 private:
  std::unordered_map<std::string, std::size_t> indexes_;
  std::vector<std::string> texts_;
  std::vector<std::int64_t> only_rows_;  ///< The row of each text, or 0 if it has several.
  std::size_t filled_ = 0;
};

bool holds_names(const std::vector<Cell>& cells) {
  std::int64_t lead = 0;
  for (const Cell& cell : cells) {
    if (!is_missing_number(cell.text)) {
      lead += is_name(cell.text) ? 1 : -1;
    }
  }
  return lead > 0;
}

/// Sorted, and regardless of letter case.
std::vector<std::string> distinct_names(const std::vector<Cell>& cells) {
  std::map<std::string, std::string_view> spellings;
  for (const Cell& cell : cells) {
    if (!is_gap(cell.text)) {
      spellings.emplace(name_key(cell.text), cell.text);
    }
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
    if (found == index_of.end() && !is_gap(cell.text)) {
      throw cell.error(quote(cell.text), " is none of the classes ", quote(listed(labels)));
    }
    indexes.push_back(found == index_of.end() ? missing : found->second);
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
  std::vector<std::size_t> rows_in(table.labels.size());
  for (const float target : table.targets) {
    if (!std::isnan(target)) {
      ++rows_in[static_cast<std::size_t>(target)];
    }
  }
  for (std::size_t i = 0; i < cells.size() && warnings.size() < most_warnings; ++i) {
    if (!std::isnan(table.targets[i]) && rows_in[static_cast<std::size_t>(table.targets[i])] == 1) {
      const Error doubt = cells[i].error("no other row has the class ", quote(cells[i].text),
                                         "; mend it if it is misspelt");
      warnings.emplace_back(doubt.what());
    }
  }
  return warnings;
}

void read_targets(const std::vector<Cell>& cells, const CsvOptions& options, NumberReader& numbers,
                  CsvTable& table) {
  if (!options.labels.empty() || holds_names(cells)) {
    table.labels = options.labels.empty() ? distinct_names(cells) : options.labels;
    table.targets = class_indexes(cells, table.labels);
    if (options.labels.empty()) {
      std::ranges::move(lone_classes(cells, table), std::back_inserter(table.warnings));
    }
  } else {
    for (const Cell& cell : cells) {
      numbers.append(cell, table.targets, "mend it, or list the classes in the parameter 'labels'");
    }
  }
  const auto is_missing = [](float target) { return std::isnan(target); };
  const auto count = std::ranges::count_if(table.targets, is_missing);
  if (count == 0 || !options.needs_target) {
    return;
  }
  const Cell& first =
      *(cells.begin() + (std::ranges::find_if(table.targets, is_missing) - table.targets.begin()));
  if (count == std::ssize(cells)) {
    throw first.error("the value is missing, as in every row; fill in the column");
  }
  const Error warning =
      first.error("the target ", first.text.empty() ? "" : quote(first.text) + " ",
                  "is missing; leaving out all such rows, ", count, " in all");
  table.warnings.emplace_back(warning.what());
}

/// The header, and the target's name unless the table lacks that column and may.
std::pair<CsvRows, std::string> find_header(std::string_view text, const CsvOptions& options) {
  try {
    return {CsvRows::at_header(text, options.target), options.target};
  } catch (const Error&) {
    if (options.needs_target || options.features.empty()) {
      throw;
    }
    return {CsvRows::at_header(text, options.features.front()), ""};
  }
}

struct Feature {
  std::size_t column;
  std::optional<TextIndex> texts;  ///< Unless it holds numbers.
};

std::vector<Feature> choose_features(const CsvRows& header, const CsvColumns& columns,
                                     const CsvOptions& options,
                                     std::vector<std::string>& warnings) {
  std::vector<std::string> names = options.categorical;
  std::vector<ColumnKind> kinds(columns.features().size(), ColumnKind::numbers);
  if (options.categories) {
    names.clear();
    for (const auto& [name, categories] : *options.categories) {
      names.push_back(name);
    }
  } else {
    kinds = survey_columns(header, columns);
  }
  const std::set<std::size_t> categorical = find_columns(header, names);
  std::vector<Feature> features;
  std::vector<std::string> useless;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const std::size_t column = columns.features()[i];
    const ColumnKind kind = categorical.contains(column) ? ColumnKind::categories : kinds[i];
    if (options.features.empty() && (kind == ColumnKind::free_text || kind == ColumnKind::empty)) {
      useless.push_back(quote(columns.name(column)));
    } else if (kind == ColumnKind::numbers || kind == ColumnKind::empty) {
      features.push_back({.column = column});
    } else {
      features.push_back({.column = column, .texts = TextIndex()});
    }
  }
  if (!useless.empty()) {
    const std::string why =
        concat("columns that are empty, or whose text hardly repeats: ", listed(useless),
               "; to keep one, name it in 'categorical'");
    if (features.empty()) {
      throw Error("it has only ", why);
    }
    warnings.push_back("leaving out " + why);
  }
  return features;
}

}  // namespace

std::string category_key(std::string_view text) {
  // pandas writes the codes 1 and 2 as 1.0 and 2.0 once their column has a gap.
  const bool is_code =
      text.ends_with(".0") && text.find_first_not_of("-0123456789") == text.size() - 2;
  return name_key(text.substr(0, text.size() - (is_code ? 2 : 0)));
}

CsvTable parse_csv_table(std::string bytes, const CsvOptions& options) {
  // How a workbook and an IDX file start. No encoding would help with those.
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with(std::string_view("\0\0\x08", 3))) {
    throw Error("it is not a text file; save it as CSV, or give the folder that holds IDX files");
  }
  const std::string text = to_utf8(std::move(bytes), options.encoding);
  auto [rows, target] = find_header(text, options);
  const CsvColumns columns(rows, target, options.features, options.exclude);
  if (CsvRows first = rows; !columns.next_row(first)) {
    throw Error("it has no rows below its header");
  }
  CsvTable table;
  std::vector<Feature> features = choose_features(rows, columns, options, table.warnings);
  const std::string_view advice =
      options.categories
          ? "mend it, as the parameter 'categories' or the checkpoint has none for it"
          : "mend it, or name the column in the parameter 'exclude' or 'categorical'";
  const std::optional<std::size_t> target_column = columns.target();

  NumberReader numbers(options.decimal);
  std::vector<std::string> target_texts;
  while (columns.next_row(rows)) {
    for (auto& [column, texts] : features) {
      const Cell cell{
          .text = rows.cells()[column], .row = rows.row(), .column = columns.name(column)};
      if (texts) {
        table.values.push_back(texts->index_of(cell));
      } else {
        numbers.append(cell, table.values, advice);
      }
    }
    target_texts.push_back(target_column ? rows.cells()[*target_column] : "");
    table.row_numbers.push_back(rows.row());
  }
  for (const auto& [column, texts] : features) {
    if (texts) {
      table.texts[table.features.size()] = texts->texts();
      texts->warn_of_lone_text(columns.name(column), table.warnings);
    }
    table.features.push_back(columns.name(column));
  }

  const std::string& target_name = target_column ? columns.name(*target_column) : options.target;
  std::vector<Cell> targets(target_texts.size());
  for (std::size_t i = 0; i < targets.size(); ++i) {
    targets[i] = {.text = target_texts[i], .row = table.row_numbers[i], .column = target_name};
  }
  read_targets(targets, options, numbers, table);
  numbers.settle(rows.delimiter());
  return table;
}

}  // namespace jobq::ml
