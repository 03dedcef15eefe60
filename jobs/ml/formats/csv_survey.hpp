// What a table's columns hold, as far as their cells tell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "jobs/ml/formats/csv_columns.hpp"
#include "jobs/ml/formats/csv_rows.hpp"

namespace jobq::ml {

/// Empty, or a way to write that, such as NA.
bool is_gap(std::string_view cell);

/// The same, or a word that could be a name, but among numbers says that there is none.
bool is_missing_number(std::string_view cell);

/// Text without a digit, or with a letter. "12%" and "$5" are numbers gone wrong, not names.
bool is_name(std::string_view cell);

enum class ColumnKind : std::uint8_t {
  numbers,     ///< Also with typos or units, so that reading them fails and names the cell.
  categories,  ///< Text that repeats.
  free_text,   ///< Text that hardly does, such as names, codes and comments.
  empty
};

/// The kind of each of `columns.features()`, from the rows below `header`. Throws Error.
std::vector<ColumnKind> survey_columns(const CsvRows& header, const CsvColumns& columns);

}  // namespace jobq::ml
