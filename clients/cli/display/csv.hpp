#pragma once

#include <string>

namespace jobq::cli {

/// A field for stdout that stays text in a spreadsheet, and on a terminal.
std::string csv_field(std::string text);

}  // namespace jobq::cli
