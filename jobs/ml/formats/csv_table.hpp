#pragma once

#include <string>
#include <vector>

namespace jobq::ml {

enum class DecimalMark { detect, point, comma };

struct CsvOptions {
  std::string target;                 ///< The column to predict.
  std::vector<std::string> features;  ///< The columns to read, in order; none means all others.
  std::vector<std::string> labels;    ///< The target's class names; none means those found.
  std::vector<std::string> exclude;   ///< Columns to pass over.
  DecimalMark decimal = DecimalMark::detect;
  std::string encoding = "UTF-8";
};

struct CsvTable {
  std::vector<std::string> features;
  std::vector<float> values;        ///< [rows, features]
  std::vector<float> targets;       ///< [rows]: numbers, or indexes into `labels`
  std::vector<std::string> labels;  ///< Empty if the target holds numbers.
  std::vector<std::string> warnings;
};

/// Reads a table of numbers as people and spreadsheets save it. Whatever could be read in two ways,
/// or not at all, throws an Error that names the row.
CsvTable parse_csv_table(std::string bytes, const CsvOptions& options);

}  // namespace jobq::ml
