#include "clients/cli/display/csv.hpp"

#include <utility>

#include "base/csv.hpp"
#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"

namespace jobq::cli {

std::string csv_field(std::string text) {
  static const bool is_shown = is_terminal(Stream::out);
  if (is_shown) {
    text = printable(text);
  }
  return csv_cell(std::move(text));
}

}  // namespace jobq::cli
