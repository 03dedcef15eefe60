#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::ml {

enum class DecimalMark { detect, point, comma };

/// The names of some columns, each with its categories in order.
using Categories = std::map<std::string, std::vector<std::string>>;

struct CsvOptions {
  std::string target;                    ///< The column to predict.
  std::vector<std::string> features;     ///< The columns to read, in order; none means all others.
  std::vector<std::string> labels;       ///< The target's class names; none means those found.
  std::vector<std::string> exclude;      ///< Columns to pass over.
  std::vector<std::string> categorical;  ///< Columns of categories, though they may not look it.
  std::optional<Categories> categories;  ///< If set, just these columns hold categories.
  DecimalMark decimal = DecimalMark::detect;
  std::string encoding = "UTF-8";
  bool needs_target = true;  ///< If not, and `features` are given, the target may be absent.
};

/// A value or a target that is missing is NaN.
struct CsvTable {
  std::vector<std::string> features;
  /// For each feature that holds categories, the different texts that its values are indexes into.
  std::map<std::size_t, std::vector<std::string>> texts;
  std::vector<float> values;              ///< [rows, features]
  std::vector<float> targets;             ///< [rows]: numbers, or indexes into `labels`
  std::vector<std::int64_t> row_numbers;  ///< [rows]: as a spreadsheet shows them
  std::vector<std::string> labels;        ///< Empty if the target holds numbers.
  std::vector<std::string> warnings;
};

/// Reads a table as people and spreadsheets save it. Whatever could be read in two ways, or not at
/// all, throws an Error that names the row.
CsvTable parse_csv_table(std::string bytes, const CsvOptions& options);

/// Equal for the spellings of one category.
std::string category_key(std::string_view text);

}  // namespace jobq::ml
