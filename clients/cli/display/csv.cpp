#include "clients/cli/display/csv.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"

namespace jobq::cli {

std::string csv_field(std::string text) {
  static const bool is_shown = is_terminal(Stream::out);
  if (is_shown) {
    text = printable(text);
  }
  if (text.find_first_of("=+-@\t\r") == 0) {
    text.insert(0, "'");  // Or a spreadsheet would run it as a formula.
  }
  if (text.find_first_of(",\"\r\n") == std::string::npos) {
    return text;
  }
  return '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

}  // namespace jobq::cli
