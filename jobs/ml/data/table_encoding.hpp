#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "jobs/ml/data/examples.hpp"
#include "jobs/ml/formats/csv_table.hpp"

namespace jobq::ml {

/// How a table's rows become inputs: first the columns of numbers, and then a 0 or 1 for each
/// category, as from pandas.get_dummies. A missing or unknown category is all zeros.
struct TableEncoding {
  Categories categories;
  std::map<std::string, float> fill;  ///< What stands in for a missing number in each column.

  [[nodiscard]] std::int64_t category_count() const;
};

class TableEncoder {
 public:
  /// What `given` leaves open is taken from `train`, which like all rows here is [rows, features]
  /// as in `table`.
  TableEncoder(const CsvTable& table, const Examples& train, const TableEncoding& given);

  /// Complete, and with the table's own spelling of its columns.
  [[nodiscard]] TableEncoding encoding() const;

  void encode(Examples& rows) const;

  /// What encoding these values would fill in or pass over, a line for each kind.
  [[nodiscard]] std::vector<std::string> describe(const std::vector<float>& values) const;

 private:
  struct Column {
    std::string name;
    bool has_categories = false;
    std::size_t offset = 0;  ///< Of its first input.
    float fill = 0;
    std::vector<std::string> categories;
    std::vector<std::size_t> category_of_text;  ///< Past the last, for a text that is none.
  };

  std::vector<Column> columns_;
  std::size_t width_ = 0;
};

}  // namespace jobq::ml
