#include "clients/display/flame_graph.hpp"

#include <algorithm>
#include <format>

#include <boost/algorithm/string/replace.hpp>

#include "base/terminal/text.hpp"
#include "base/units.hpp"
#include "clients/display/flame_layout.hpp"

namespace jobq::display {
namespace {

constexpr int page_width = 1200;
constexpr int margin = 16;
constexpr int header_height = 68;
constexpr int row_height = 19;
constexpr double letter_width = 6.7;
constexpr double padding = 4;
constexpr std::size_t longest_name = 300;

/// Every rule names the class of the root, so that the picture can also be put inside a page.
constexpr std::string_view style = R"css(
.flame{--page:#fff;--ink:#1c2128;--faint:#59636e;--light:76%;--grey:86%;background:var(--page)}
.flame{display:block;margin:auto;max-width:100%;height:auto}
@media (prefers-color-scheme:dark){
.flame{--page:#14181f;--ink:#f0f3f6;--faint:#9aa4b1;--light:31%;--grey:26%}}
.flame text{fill:var(--ink);font:11px ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;pointer-events:none}
.flame .heading{font:600 17px system-ui,sans-serif}
.flame .aside{fill:var(--faint);font:12px system-ui,sans-serif}
.flame .page{fill:var(--page)}
.flame .process{fill:hsl(215 12% var(--grey))}
.flame .python0{fill:hsl(198 62% var(--light))}
.flame .python1{fill:hsl(208 66% var(--light))}
.flame .python2{fill:hsl(218 68% calc(var(--light) + 4%))}
.flame .native0{fill:hsl(14 74% calc(var(--light) + 2%))}
.flame .native1{fill:hsl(26 80% calc(var(--light) - 2%))}
.flame .native2{fill:hsl(38 80% calc(var(--light) - 5%))}
.flame g:hover rect{stroke:var(--ink)}
)css";

/// For the content of an element, of text that is printable.
std::string escaped(std::string text) {
  boost::replace_all(text, "&", "&amp;");
  boost::replace_all(text, "<", "&lt;");
  boost::replace_all(text, ">", "&gt;");
  // These two are good UTF-8, but end an XML document.
  boost::replace_all(text, "\uFFFE", "?");
  boost::replace_all(text, "\uFFFF", "?");
  return text;
}

std::string readable(std::string_view name) {
  return shortened(printable(name.substr(0, 2 * longest_name)), longest_name);
}

/// A frame ends with its file, as in `forward (model.py)` or `<module> (<string>)`.
std::string colour_class(const FlameBox& box) {
  if (box.depth < 2) {
    return "process";
  }
  const bool is_python = box.name.ends_with(".py)") || box.name.ends_with(">)");
  return std::format("{}{}", is_python ? "python" : "native",
                     std::hash<std::string_view>()(box.name) % 3);
}

/// The file goes first and then the namespaces, since in a narrow box most names begin alike.
std::string label_of(std::string_view name, std::size_t letters) {
  if (display_width(name) > letters) {
    name = name.substr(0, name.find(" ("));
  }
  for (std::size_t scope = name.find("::");
       scope != std::string_view::npos && display_width(name) > letters; scope = name.find("::")) {
    name.remove_prefix(scope + 2);
  }
  return shortened(name, letters);
}

std::string draw_box(const FlameBox& box, std::int64_t total) {
  const double scale = (page_width - 2.0 * margin) / static_cast<double>(total);
  const double x = margin + static_cast<double>(box.start) * scale;
  const double width = static_cast<double>(box.weight) * scale;
  const int y = header_height + box.depth * row_height;
  const std::string name = readable(box.name);

  std::string svg = std::format(
      R"(<g><title>{}&#10;{}, {:.1f}%</title><rect class="{}" x="{:.1f}" y="{}" width="{:.1f}" )"
      R"(height="{}" rx="2"/>)",
      escaped(name), format_duration(Millis(box.weight)),
      100.0 * static_cast<double>(box.weight) / static_cast<double>(total), colour_class(box), x, y,
      std::max(width - 1, 0.5), row_height - 1);
  if (const double letters = (width - 2 * padding) / letter_width; letters >= 3) {
    svg += std::format(R"(<text x="{:.1f}" y="{}">{}</text>)", x + padding, y + 13,
                       escaped(label_of(name, static_cast<std::size_t>(letters))));
  }
  return svg + "</g>\n";
}

std::string draw_key(int x, std::string_view colour, std::string_view label) {
  return std::format(R"(<rect class="{}" x="{}" y="42" width="12" height="12" rx="2"/>)"
                     R"(<text class="aside" x="{}" y="52">{}</text>)",
                     colour, x, x + 17, label);
}

}  // namespace

std::string draw_flame_graph(std::string_view folded, std::string_view title) {
  const std::vector<FlameBox> boxes = lay_out_flame(folded);
  const std::int64_t total = boxes.front().weight;
  const int height = header_height + (boxes.back().depth + 1) * row_height + margin;
  const std::string caption =
      total == 0 ? "No thread was on a CPU."
                 : format_duration(Millis(total)) +
                       " of CPU time. A function is as wide as its share, and lies below its "
                       "caller. Point at it for its full name.";

  std::string svg = std::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="flame" viewBox="0 0 {0} {1}" )"
      R"(width="{0}" height="{1}"><title>{2}</title><style>{3}</style>)"
      R"(<rect class="page" width="{0}" height="{1}"/>)"
      R"(<text class="heading" x="{4}" y="30">{2}</text>)"
      R"(<text class="aside" x="{4}" y="52">{5}</text>)",
      page_width, height, escaped(shortened(readable(title), 100)), style, margin, caption);
  if (total > 0) {
    svg += draw_key(page_width - 150, "python1", "Python") +
           draw_key(page_width - 74, "native1", "native") + '\n';
    for (const FlameBox& box : boxes) {
      svg += draw_box(box, total);
    }
  }
  return svg + "</svg>\n";
}

}  // namespace jobq::display
