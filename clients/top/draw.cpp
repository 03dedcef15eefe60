#include "clients/top/draw.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include <boost/algorithm/string/erase.hpp>
#include <ftxui/dom/elements.hpp>
#include <ftxui/screen/screen.hpp>
#include <ftxui/screen/string.hpp>

#include "base/terminal/text.hpp"
#include "base/text.hpp"

namespace jobq::top {
namespace {

using ftxui::Element;
using ftxui::Elements;

constexpr std::size_t gauge_width = 14;
constexpr std::size_t least_gauge_width = 4;
/// Of a cell. More would not be seen, and a command may have megabytes.
constexpr std::size_t most_bytes = 2000;
/// A narrower screen has one space between columns.
constexpr std::size_t roomy_width = 120;

Element blank(std::size_t width) {
  return ftxui::text(std::string(width, ' '));
}

/// Terminals disagree on the width of emoji that are joined or given a variant, but not on that of
/// their parts.
std::string drawable(std::string_view text) {
  std::string shown = printable(text);
  boost::erase_all(shown, "\u200d");
  boost::erase_all(shown, "\ufe0f");
  return shown;
}

std::size_t width_of(const Line& line) {
  std::size_t width = 0;
  for (const Span& span : line) {
    width += display_width(drawable(span.text));
  }
  return width;
}

std::string shifted(const std::string& text, int columns) {
  if (columns == 0) {
    return text;
  }
  // A wide character has an empty second half, which must not come first.
  std::vector<std::string> cells = ftxui::Utf8ToGlyphs(text);
  cells.erase(cells.begin(), cells.begin() + std::min<std::ptrdiff_t>(columns, std::ssize(cells)));
  return (!cells.empty() && cells.front().empty() ? " " : "") + join(cells, "");
}

/// Every text goes through `line` or `table`, which make it drawable.
class Painter {
 public:
  Painter(Size size, bool has_colour)
      : width_(static_cast<std::size_t>(size.width)), has_colour_(has_colour) {}

  [[nodiscard]] Element page(const Page& page) const {
    Elements parts;
    for (const Bar& header : page.header) {
      parts.push_back(bar(header));
    }
    for (const Panel& panel : page.panels) {
      Elements rows = panel.columns.empty() ? text(panel) : table(panel);
      rows.insert(rows.begin(), title(panel));
      rows.resize(static_cast<std::size_t>(panel.height), ftxui::text(""));
      parts.push_back(ftxui::vbox(std::move(rows)));
    }
    parts.push_back(ftxui::filler());
    parts.push_back(bar(page.footer));
    return ftxui::vbox(std::move(parts));
  }

 private:
  [[nodiscard]] Element styled(Element element, Colour colour) const {
    const auto tinted = [&](ftxui::Color::Palette16 tint) {
      return has_colour_ ? ftxui::color(tint, element) : element;
    };
    switch (colour) {
      case Colour::bold:
        return ftxui::bold(element);
      case Colour::dim:
        return has_colour_ ? ftxui::dim(element) : element;
      case Colour::red:
        return tinted(ftxui::Color::Red);
      case Colour::green:
        return tinted(ftxui::Color::Green);
      case Colour::yellow:
        return tinted(ftxui::Color::Yellow);
      case Colour::cyan:
        return tinted(ftxui::Color::Cyan);
      default:
        return element;
    }
  }

  [[nodiscard]] Element line(const Line& spans, std::size_t room, int shift = 0) const {
    Elements parts;
    for (const Span& span : spans) {
      const std::string shown = shortened(shifted(drawable(span.text), shift), room);
      room -= display_width(shown);
      parts.push_back(styled(ftxui::text(shown), span.colour));
    }
    return ftxui::hbox(std::move(parts)) | ftxui::size(ftxui::HEIGHT, ftxui::EQUAL, 1);
  }

  /// How much of `room` the right end gets: all that it needs, but not the start of the left.
  static std::size_t right_share(const Bar& bar, std::size_t room) {
    const std::size_t left = std::min({width_of(bar.left), room * 2 / 3, std::size_t{24}});
    return width_of(bar.right) + left < room ? width_of(bar.right) : 0;
  }

  [[nodiscard]] Element bar(const Bar& ends) const {
    const std::size_t right = right_share(ends, width_);
    return ftxui::hbox({line(ends.left, width_ - right - (right > 0 ? 1 : 0)), ftxui::filler(),
                        line(ends.right, right)});
  }

  [[nodiscard]] Element title(const Panel& panel) const {
    const auto rule = [&] {
      return styled(ftxui::separatorCharacter(panel.has_focus ? "━" : "─"),
                    panel.has_focus ? Colour::cyan : Colour::dim);
    };
    constexpr std::size_t trimmings = 7;
    const std::size_t room = width_ - std::min(width_, trimmings);
    const std::size_t right = right_share(panel.title, room);
    Elements parts{rule(), blank(1), line(panel.title.left, room - right) | ftxui::bold, blank(1),
                   rule() | ftxui::xflex};
    if (right > 0) {
      parts.insert(parts.end(), {blank(1), line(panel.title.right, right), blank(1), rule()});
    }
    return ftxui::hbox(std::move(parts));
  }

  [[nodiscard]] Elements text(const Panel& panel) const {
    Elements rows;
    for (const Line& row : panel.rows) {
      rows.push_back(line(row, width_, panel.shift));
    }
    return rows;
  }

  [[nodiscard]] Element cell(const Span& span, std::size_t width, bool align_right,
                             bool is_marked) const {
    const Colour colour = is_marked ? Colour::plain : span.colour;
    const std::string shown = shortened(span.text, width);
    const std::size_t spare = width - display_width(shown);
    if (span.gauge && spare >= least_gauge_width) {
      const Element gauge = ftxui::gauge(static_cast<float>(*span.gauge)) |
                            ftxui::size(ftxui::WIDTH, ftxui::EQUAL, static_cast<int>(spare - 2));
      // The marked row is inverted, so there the background's colour becomes the bar's.
      const Element tinted = is_marked && has_colour_ ? ftxui::bgcolor(ftxui::Color::Cyan, gauge)
                                                      : styled(gauge, colour);
      return ftxui::hbox({ftxui::text("["), tinted, ftxui::text(']' + shown)});
    }
    const std::string padding(spare, ' ');
    return styled(ftxui::text(align_right || span.gauge ? padding + shown : shown + padding),
                  colour);
  }

  /// A last cell that is too long also takes the room of the empty ones just before it: as
  /// much as the `longest` one needs, so that they line up.
  [[nodiscard]] Element table_row(const Line& row, const std::vector<Column>& columns,
                                  const std::vector<std::size_t>& widths, std::size_t longest,
                                  bool is_marked) const {
    Elements cells;
    std::size_t written = 0;
    std::size_t start = 0;
    for (std::size_t index = 0; index < columns.size() && start < width_; ++index) {
      const Span& span = row[index];
      const std::size_t end = std::min(start + widths[index], width_);
      if (end > start && !span.text.empty()) {
        if (index + 1 == columns.size() && display_width(span.text) > end - start) {
          start = std::min(start, std::max(end - std::min(longest, end), written + gap()));
        }
        cells.push_back(blank(start - written));
        cells.push_back(cell(span, end - start, columns[index].align_right, is_marked));
        written = end;
      }
      start = end + (widths[index] > 0 ? gap() : 0);
    }
    const Element whole = ftxui::hbox(std::move(cells));
    return is_marked ? ftxui::inverted(whole) : whole;
  }

  [[nodiscard]] std::size_t gap() const { return width_ < roomy_width ? 1 : 2; }

  [[nodiscard]] Elements table(const Panel& panel) const {
    const std::vector<Column>& columns = panel.columns;
    std::vector<Line> rows{Line()};
    rows.insert(rows.end(), panel.rows.begin(), panel.rows.end());
    std::vector<std::size_t> widths(columns.size());
    for (std::size_t index = 0; index < columns.size(); ++index) {
      std::size_t& width = widths[index];
      for (Line& row : std::span(rows).subspan(1)) {
        Span& span = row.at(index);
        span.text = drawable(std::string_view(span.text).substr(0, most_bytes));
        width = std::max(width, display_width(span.text) + (span.gauge ? gauge_width : 0));
      }
      rows.front().push_back({columns[index].title, Colour::bold});
      width = width > 0 ? std::max(width, columns[index].title.size()) : 0;
    }
    const std::size_t longest = widths.back();
    widths = fit_columns(columns, std::move(widths), width_, gap());

    Elements lines;
    for (const Line& row : rows) {
      const bool is_marked = panel.cursor && *panel.cursor + 1 == std::ssize(lines);
      lines.push_back(table_row(row, columns, widths, longest, is_marked));
    }
    return lines;
  }

  std::size_t width_;
  bool has_colour_;
};

}  // namespace

std::vector<std::string> draw(const Page& page, Size size, bool has_colour) {
  ftxui::Screen screen(size.width, size.height);
  ftxui::Render(screen, Painter(size, has_colour).page(page));
  std::string all = screen.ToString();
  std::erase(all, '\r');
  return split(all, '\n');
}

}  // namespace jobq::top
