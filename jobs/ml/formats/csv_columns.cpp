#include "jobs/ml/formats/csv_columns.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/text.hpp"

namespace jobq::ml {
namespace {

class NameIndex {
 public:
  explicit NameIndex(const CsvRows& header) : row_(header.row()) {
    for (std::size_t column = 0; column < header.cells().size(); ++column) {
      exact_[header.cells()[column]].push_back(column);
      any_case_[name_key(header.cells()[column])].push_back(column);
    }
  }

  [[nodiscard]] std::size_t find(const std::string& name) const {
    const std::string key = name_key(name);
    if (!any_case_.contains(key)) {
      throw Error("the header in row ", row_, " has no column ", quote(name));
    }
    const auto& columns = exact_.contains(name) ? exact_.at(name) : any_case_.at(key);
    if (columns.size() > 1) {
      throw Error("the header in row ", row_, " has ", columns.size(), " columns named ",
                  quote(name), "; rename all but one");
    }
    return columns.front();
  }

 private:
  std::int64_t row_;
  std::unordered_map<std::string, std::vector<std::size_t>> exact_;
  std::unordered_map<std::string, std::vector<std::size_t>> any_case_;
};

/// Whether the first column holds different whole numbers, like the index that pandas and R write.
bool starts_with_row_numbers(CsvRows rows) {
  std::vector<std::string> seen;
  while (rows.next()) {
    const std::string& cell = rows.cells().front();
    if (cell.find_first_not_of("0123456789") != std::string::npos) {
      return false;
    }
    if (!cell.empty()) {
      seen.push_back(cell);
    }
  }
  std::ranges::sort(seen);
  return std::ranges::adjacent_find(seen) == seen.end();
}

}  // namespace

CsvColumns::CsvColumns(const CsvRows& header, const std::string& target,
                       const std::vector<std::string>& features,
                       const std::vector<std::string>& exclude)
    : names_(header.cells()) {
  const NameIndex index(header);
  target_ = target.empty() ? std::nullopt : std::optional(index.find(target));
  for (const std::string& feature : features) {
    features_.push_back(index.find(feature));
    if (features_.back() == target_) {
      throw Error("the column ", quote(feature), " cannot be both the target and a feature");
    }
  }
  for (std::size_t column = 0; column < names_.size(); ++column) {
    const bool named = !names_[column].empty();
    width_ = named ? column + 1 : width_;
    if (!features.empty() || column == target_) {
      continue;
    }
    if (column == 0 && (!named || names_[0] == "Unnamed: 0") && starts_with_row_numbers(header)) {
      continue;
    }
    if (named) {
      features_.push_back(index.find(names_[column]));
    } else {
      must_be_empty_.push_back(column);
    }
  }
  for (const std::string& name : exclude) {
    std::erase(features_, index.find(name));
  }
  if (features_.empty()) {
    throw Error("it has no column to learn from beside ", quote(target));
  }
}

bool CsvColumns::next_row(CsvRows& rows) const {
  while (rows.next()) {
    if (rows.cells() != names_) {  // Files that were joined repeat the header.
      check(rows);
      return true;
    }
  }
  return false;
}

void CsvColumns::check(const CsvRows& row) const {
  const std::vector<std::string>& cells = row.cells();
  const bool too_short = cells.size() < width_;
  if (too_short || std::any_of(cells.begin() + static_cast<std::ptrdiff_t>(width_), cells.end(),
                               [](const std::string& cell) { return !cell.empty(); })) {
    throw Error("row ", row.row(), " has ", cells.size(), cells.size() == 1 ? " cell" : " cells",
                ", but the header names ", width_, " columns; ",
                too_short ? "complete or remove the row"
                          : "name every column, and quote values that hold the delimiter");
  }
  for (const std::size_t column : must_be_empty_) {
    if (column < width_ && !cells[column].empty()) {
      throw Error("row ", row.row(), " has ", quote(cells[column]), " in column ", column + 1,
                  ", which has no name; name it in the header or remove it");
    }
  }
}

std::set<std::size_t> find_columns(const CsvRows& header, const std::vector<std::string>& names) {
  const NameIndex index(header);
  std::set<std::size_t> columns;
  for (const std::string& name : names) {
    columns.insert(index.find(name));
  }
  return columns;
}

}  // namespace jobq::ml
