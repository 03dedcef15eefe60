#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::ml {

inline constexpr std::size_t max_csv_columns = 1'000'000;

/// Splits CSV text into rows of trimmed cells: RFC 4180 quoting, with any kind of line end.
/// The text must outlive it.
class CsvRows {
 public:
  /// Finds the header, which is the row that has a cell named `column` in any letter case, and
  /// with it the delimiter. Titles above it are passed over. Throws Error if there is none.
  static CsvRows at_header(std::string_view text, std::string_view column);

  /// Moves to the next row that is not blank; false at the end. Throws Error on broken quotes.
  bool next();

  [[nodiscard]] const std::vector<std::string>& cells() const { return cells_; }
  /// The row's number as a spreadsheet shows it.
  [[nodiscard]] std::int64_t row() const { return row_; }
  [[nodiscard]] char delimiter() const { return delimiter_; }

 private:
  CsvRows(std::string_view text, char delimiter, std::int64_t rows_before)
      : rest_(text), delimiter_(delimiter), row_(rows_before) {}

  void read_row();
  bool try_read_row();
  std::string read_cell();
  std::string_view read_to_cell_end();
  [[nodiscard]] bool heads_a_table() const;

  std::string_view rest_;
  char delimiter_;
  std::int64_t row_;
  std::vector<std::string> cells_;
};

}  // namespace jobq::ml
