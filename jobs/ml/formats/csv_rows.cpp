#include "jobs/ml/formats/csv_rows.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/csv_number.hpp"
#include "jobs/ml/formats/text.hpp"

namespace jobq::ml {
namespace {

constexpr std::int64_t max_title_rows = 100;

void skip_line_end(std::string_view& text) {
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
}

std::size_t count_filled(const std::vector<std::string>& cells) {
  return cells.size() - static_cast<std::size_t>(std::ranges::count(cells, std::string()));
}

std::size_t count_numbers(const std::vector<std::string>& cells) {
  return static_cast<std::size_t>(std::ranges::count_if(
      cells, [](const std::string& cell) { return read_number(cell).any(); }));
}

/// Numbers throughout, but for a last cell that may be a class name.
bool looks_like_data(const std::vector<std::string>& cells) {
  const std::size_t numbers = count_numbers(cells);
  return numbers == cells.size() ||
         (numbers >= 2 && numbers + 1 == cells.size() && !read_number(cells.back()).any());
}

Error no_header(std::string_view column, std::string_view first_line) {
  if (first_line.empty()) {
    return Error("it is empty");
  }
  return Error("no header with a column ", quote(column), " beside others was found (it starts ",
               quote(first_line), "); name the column to predict with the parameter 'target'");
}

}  // namespace

CsvRows CsvRows::at_header(std::string_view text, std::string_view column) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(
        "it holds zero bytes; save it as CSV, or if it is UTF-16, set the parameter "
        "'encoding' to utf-16le or utf-16be");
  }
  const std::string wanted = name_key(column);
  const auto names_column = [&](const std::string& cell) { return name_key(cell) == wanted; };
  std::optional<CsvRows> doubtful;
  std::optional<std::int64_t> numbers_row;
  std::string_view first_line;
  // Each line gets a fresh start, so that a stray quote in a title cannot swallow the header.
  for (std::int64_t above = 0; above <= max_title_rows && !text.empty(); ++above) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      CsvRows rows(text, delimiter, above);
      if (!rows.try_read_row() || count_filled(rows.cells_) < 2) {
        continue;
      }
      if (std::ranges::none_of(rows.cells_, names_column)) {
        numbers_row = looks_like_data(rows.cells_) ? rows.row_ : numbers_row;
      } else if (!rows.heads_a_table()) {
        doubtful = doubtful.value_or(rows);  // Perhaps a title that mentions the column.
      } else if (numbers_row) {
        throw Error("row ", *numbers_row, " holds numbers but lies above the header in row ",
                    rows.row_, "; move the header to the top");
      } else {
        return rows;
      }
    }
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    first_line = first_line.empty() ? line : first_line;
    text.remove_prefix(line.size());
    skip_line_end(text);
  }
  if (!doubtful) {
    throw no_header(column, first_line);
  }
  return *doubtful;
}

bool CsvRows::next() {
  while (!rest_.empty()) {
    read_row();
    if (count_filled(cells_) > 0) {
      return true;
    }
  }
  return false;
}

bool CsvRows::heads_a_table() const {
  CsvRows below = *this;
  while (!below.rest_.empty() && below.try_read_row()) {
    if (count_filled(below.cells_) > 0) {
      return below.cells_.size() > 1 && count_numbers(below.cells_) > 0;
    }
  }
  return false;
}

bool CsvRows::try_read_row() {
  try {
    read_row();
    return true;
  } catch (const Error&) {
    if (cells_.size() == max_csv_columns) {
      throw;
    }
    return false;
  }
}

void CsvRows::read_row() {
  ++row_;
  cells_.assign(1, read_cell());
  while (rest_.starts_with(delimiter_)) {
    if (cells_.size() == max_csv_columns) {
      throw Error("row ", row_, " has more than the limit of ", max_csv_columns, " columns");
    }
    rest_.remove_prefix(1);
    cells_.push_back(read_cell());
  }
  skip_line_end(rest_);
}

std::string_view CsvRows::read_to_cell_end() {
  const auto ends_cell = [&](char c) { return c == delimiter_ || c == '\n' || c == '\r'; };
  const std::string_view cell(rest_.begin(), std::ranges::find_if(rest_, ends_cell));
  rest_.remove_prefix(cell.size());
  return trimmed(cell);
}

std::string CsvRows::read_cell() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
  if (!rest_.starts_with('"')) {
    return std::string(read_to_cell_end());
  }
  std::string cell;
  while (rest_.starts_with('"')) {
    const std::size_t close = rest_.find('"', 1);
    if (close == std::string_view::npos) {
      throw Error("row ", row_, " opens a quote that is never closed");
    }
    cell += rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    cell += rest_.starts_with('"') ? "\"" : "";
  }
  if (const std::string_view after = read_to_cell_end(); !after.empty()) {
    throw Error("row ", row_, " has ", quote(after),
                " after a closing quote; within quotes, write a quote twice");
  }
  return std::string(trimmed(cell));
}

}  // namespace jobq::ml
