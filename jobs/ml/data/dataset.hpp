#pragma once

#include <string>
#include <vector>

#include "jobs/ml/data/examples.hpp"
#include "jobs/ml/formats/csv_table.hpp"

namespace jobq::ml {

struct DataSpec {
  std::string source;  ///< A public data set's name, "line", a folder of IDX files or a CSV file.
  CsvOptions csv;
  /// The share to test on, where the source has no test set. At 0 or 1, both parts have every row.
  double holdout = 0;
};

struct Dataset {
  Examples train;       ///< The inputs of all parts have the same shape.
  Examples validation;  ///< Empty unless the source has such a part. The others never are.
  Examples test;
  bool from_idx = false;
  std::vector<std::string> features;  ///< A table's column names.
  std::vector<std::string> labels;    ///< A table's class names, if its target holds names.
};

/// The same spec and files always give the same two parts. Throws Error.
Dataset load_dataset(const DataSpec& spec);

// For short tasks, which would otherwise spend most of their time on data that they do not use.

/// With only some rows of the training set. The test set may be empty.
Dataset load_training_rows(const DataSpec& spec, const RowChoice& choose);

/// The training set may be empty.
Dataset load_test_set(const DataSpec& spec);

}  // namespace jobq::ml
