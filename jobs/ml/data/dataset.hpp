#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobs/ml/data/examples.hpp"
#include "jobs/ml/data/table_encoding.hpp"
#include "jobs/ml/formats/csv_table.hpp"

namespace jobq::ml {

struct DataSpec {
  std::string source;  ///< A public data set's name, "line", or the path of a folder or a file.
  CsvOptions csv;
  /// The share to test on, where the source has no test set. At 0 or 1, both parts have every row.
  double holdout = 0;
  /// The share of the training set to validate on, where the source has no such part. Unset means
  /// the usual one, or none if the training set is to have every row.
  std::optional<double> validation = 0;
  bool ignores_validation_files = false;  ///< Of an IDX folder, for a run that began without them.
  std::map<std::string, float> fill;      ///< As in TableEncoding, for some columns or none.
};

struct Dataset {
  Examples train;       ///< The inputs of all parts have the same shape.
  Examples validation;  ///< Empty if the source has no such part, and none is held out.
  Examples test;
  /// A table's rows that have no target, if it needs none. Only then may train and test be empty.
  Examples unlabelled;
  double validation_share = 0;  ///< What was held out of the training set.
  bool tests_on_training_rows = false;
  bool from_idx = false;
  std::vector<std::string> features;  ///< A table's column names.
  std::vector<std::string> labels;    ///< A table's class names, if its target holds names.
  TableEncoding encoding;
};

/// The same spec and files always give the same parts. Throws Error.
Dataset load_dataset(const DataSpec& spec);

/// With only some rows of the training set, for a short task that would otherwise spend most of its
/// time on data that it does not use. The other parts may be empty.
Dataset load_training_rows(const DataSpec& spec, const RowChoice& choose);

}  // namespace jobq::ml
