#pragma once

#include <string>

#include <boost/algorithm/string/replace.hpp>

namespace jobq {

/// A cell of a CSV file that stays text in a spreadsheet.
inline std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) {
    text.insert(0, "'");  // Or a spreadsheet would run it as a formula.
  }
  if (text.find_first_of(",\"\r\n") == std::string::npos) {
    return text;
  }
  return '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

}  // namespace jobq
