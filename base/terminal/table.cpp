#include "base/terminal/table.hpp"

#include <algorithm>
#include <utility>

#include "base/terminal/text.hpp"

namespace jobq {
namespace {

constexpr std::size_t table_gap = 2;

/// A column of width 0 is hidden, and has no gap.
std::size_t line_width(const std::vector<std::size_t>& widths, std::size_t gap) {
  std::size_t total = 0;
  for (const std::size_t width : widths) {
    total += width + (width > 0 && total > 0 ? gap : 0);
  }
  return total;
}

/// Takes from the widest first. False if the line is still too wide when nothing more can be cut.
bool shrink(std::vector<std::size_t>& widths, const std::vector<Column>& columns, std::size_t room,
            std::size_t gap) {
  while (line_width(widths, gap) > room) {
    std::size_t* widest = nullptr;
    for (std::size_t index = 0; index < widths.size(); ++index) {
      const std::size_t least = columns[index].shrinks_to;
      if (least > 0 && widths[index] > least && (!widest || widths[index] > *widest)) {
        widest = &widths[index];
      }
    }
    if (!widest) {
      return false;
    }
    *widest = std::min(*widest - 1, room);
  }
  return true;
}

}  // namespace

std::vector<std::size_t> fit_columns(std::vector<Column> columns, std::vector<std::size_t> widths,
                                     std::size_t room, std::size_t gap) {
  while (true) {
    std::vector<std::size_t> shrunk = widths;
    const auto next = std::ranges::max_element(columns, {}, &Column::drop_order);
    if (shrink(shrunk, columns, room, gap) || next->drop_order == 0) {
      return shrunk;
    }
    next->drop_order = 0;
    widths[static_cast<std::size_t>(next - columns.begin())] = 0;
  }
}

Table::Table(std::vector<Column> columns, Screen screen, std::string indent)
    : columns_(std::move(columns)),
      screen_(screen),
      indent_(std::move(indent)),
      widest_(columns_.size()) {
  for (Column& column : columns_) {
    column.title = printable(column.title);
  }
  if (screen_.width) {
    *screen_.width -= std::min(*screen_.width, indent_.size());
  }
}

void Table::add(std::vector<Cell> row) {
  row.resize(columns_.size());
  for (std::size_t index = 0; index < row.size(); ++index) {
    row[index].text = printable(row[index].text);
    widest_[index] = std::max(widest_[index], display_width(row[index].text));
  }
  rows_.push_back(std::move(row));
}

std::string Table::render() {
  return take_lines(true);
}

std::string Table::render_page() {
  return take_lines(false);
}

std::string Table::take_lines(bool hide_empty) {
  std::vector<std::size_t> widths = widest_;
  std::vector<Cell> titles;
  for (std::size_t index = 0; index < widths.size(); ++index) {
    titles.push_back({.text = columns_[index].title, .colour = Colour::bold});
    if (widths[index] > 0 || !hide_empty) {
      widths[index] = std::max(widths[index], display_width(titles.back().text));
    }
  }
  if (screen_.width) {
    widths = fit_columns(columns_, std::move(widths), *screen_.width, table_gap);
  }
  overflows_ = screen_.width && line_width(widths, table_gap) > *screen_.width;

  std::string text;
  for (const std::vector<Cell>& row : std::exchange(rows_, {})) {
    if (!std::exchange(titled_, true)) {
      text += line(titles, widths);
    }
    text += line(row, widths);
  }
  return text;
}

std::string Table::line(const std::vector<Cell>& row,
                        const std::vector<std::size_t>& widths) const {
  std::string text = indent_;
  std::size_t cursor = 0;
  std::size_t start = 0;
  const std::size_t room = screen_.width.value_or(std::string::npos);
  for (std::size_t index = 0; index < row.size() && start < room; ++index) {
    const std::size_t width = std::min(widths[index], room - start);
    const std::string shown = shortened(row[index].text, width);
    if (!shown.empty()) {
      const std::size_t used = display_width(shown);
      const std::size_t position = start + (columns_[index].align_right ? width - used : 0);
      text.append(position - cursor, ' ').append(screen_.paint(row[index].colour, shown));
      cursor = position + used;
    }
    start += width > 0 ? width + table_gap : 0;
  }
  return text + '\n';
}

}  // namespace jobq
