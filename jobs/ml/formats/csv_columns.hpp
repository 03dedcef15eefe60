#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "jobs/ml/formats/csv_rows.hpp"

namespace jobq::ml {

/// What each column of a table is for.
class CsvColumns {
 public:
  /// Looks the names up in `header`, in their own letter case first. No `features` means every
  /// named column but the target and those to `exclude`. Throws Error if a name is missing or
  /// there twice.
  CsvColumns(const CsvRows& header, const std::string& target,
             const std::vector<std::string>& features, const std::vector<std::string>& exclude);

  [[nodiscard]] std::size_t target() const { return target_; }
  [[nodiscard]] const std::vector<std::size_t>& features() const { return features_; }
  [[nodiscard]] const std::string& name(std::size_t column) const { return names_[column]; }
  [[nodiscard]] bool is_header(const CsvRows& row) const { return row.cells() == names_; }

  /// Throws Error unless the row has a cell for each name, and no data under none.
  void check(const CsvRows& row) const;

 private:
  std::vector<std::string> names_;
  std::size_t width_ = 0;  ///< Up to the last named column.
  std::size_t target_ = 0;
  std::vector<std::size_t> features_;
  std::vector<std::size_t> must_be_empty_;
};

}  // namespace jobq::ml
