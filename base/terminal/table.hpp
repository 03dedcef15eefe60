#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/terminal/console.hpp"

namespace jobq {

struct Column {
  std::string title;
  bool align_right = false;
  /// To fit the screen it may be cut down to this width; 0 is never.
  std::size_t shrinks_to = 0;
  /// If cutting is not enough, columns are left out, the highest of these first; 0 is never.
  int drop_order = 0;
};

struct Cell {
  /// Any bytes: the table makes them printable.
  std::string text;
  Colour colour = Colour::plain;
};

/// What is left of `widths` once columns are cut and left out, as they allow, to fit `room`.
std::vector<std::size_t> fit_columns(std::vector<Column> columns, std::vector<std::size_t> widths,
                                     std::size_t room, std::size_t gap);

/// Aligned columns under a line of titles. On a terminal no line is wider than the screen.
class Table {
 public:
  Table(std::vector<Column> columns, Screen screen, std::string indent = "");

  void add(std::vector<Cell> row);

  /// All the rows, without the columns that are empty in every one. Empty if there is no row.
  [[nodiscard]] std::string render();

  /// For a table too long to hold: the rows added since the last call. Columns may widen later.
  [[nodiscard]] std::string render_page();

  /// Whether the last lines rendered lost columns, or part of one, beyond the screen's edge.
  [[nodiscard]] bool overflows() const { return overflows_; }

 private:
  [[nodiscard]] std::string line(const std::vector<Cell>& row,
                                 const std::vector<std::size_t>& widths) const;
  std::string take_lines(bool hide_empty);

  std::vector<Column> columns_;
  Screen screen_;
  std::string indent_;
  std::vector<std::vector<Cell>> rows_;
  /// Of the widest cell so far in each column.
  std::vector<std::size_t> widest_;
  bool titled_ = false;
  bool overflows_ = false;
};

}  // namespace jobq
