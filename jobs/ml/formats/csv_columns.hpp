#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jobs/ml/formats/csv_rows.hpp"

namespace jobq::ml {

/// What each column of a table is for.
class CsvColumns {
 public:
  /// Looks the names up in `header`, in their own letter case first. No `features` means every
  /// named column but the target and those to `exclude`. Throws Error if a name is missing or
  /// there twice. An empty `target` means that there is none.
  CsvColumns(const CsvRows& header, const std::string& target,
             const std::vector<std::string>& features, const std::vector<std::string>& exclude);

  [[nodiscard]] std::optional<std::size_t> target() const { return target_; }
  [[nodiscard]] const std::vector<std::size_t>& features() const { return features_; }
  [[nodiscard]] const std::string& name(std::size_t column) const { return names_[column]; }

  /// Moves to the next row of data; false at the end. Throws Error unless the row has a cell for
  /// each name, and no data under none.
  bool next_row(CsvRows& rows) const;

 private:
  void check(const CsvRows& row) const;

  std::vector<std::string> names_;
  std::size_t width_ = 0;  ///< Up to the last named column.
  std::optional<std::size_t> target_;
  std::vector<std::size_t> features_;
  std::vector<std::size_t> must_be_empty_;
};

/// The columns of these names, found as CsvColumns does.
std::set<std::size_t> find_columns(const CsvRows& header, const std::vector<std::string>& names);

}  // namespace jobq::ml
