#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/terminal/console.hpp"
#include "base/terminal/table.hpp"

// What is on the screen, as plain values.

namespace jobq::top {

struct Size {
  int width = 80;
  int height = 24;

  bool operator==(const Size&) const = default;
};

struct Span {
  /// Any bytes: drawing makes them printable.
  std::string text;
  Colour colour = Colour::plain;
  /// In a table, a bar from 0 to 1 before the text.
  std::optional<double> gauge;
};

using Line = std::vector<Span>;

/// A line with text at each end. If both do not fit, the left is cut.
struct Bar {
  Line left;
  Line right;
};

struct Panel {
  Bar title;
  /// With the title, and with those of the columns.
  int height = 0;
  bool has_focus = false;
  /// If there are any, it is a table, and each row has a span for each.
  std::vector<Column> columns;
  /// Only those in view.
  std::vector<Line> rows;
  std::optional<int> cursor;
  /// How many columns of text lie beyond the left edge.
  int shift = 0;
};

struct Page {
  std::vector<Bar> header;
  std::vector<Panel> panels;
  Bar footer;
};

}  // namespace jobq::top
