#include "jobs/ml/data/parts.hpp"

#include <utility>

#include "jobs/ml/data/random.hpp"
#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

RowSplit split_off(std::int64_t count, double share, Stream stream, const char* parameter) {
  RowSplit split = split_rows(count, share, derive_seed(0, stream));
  if (split.rest.empty()) {
    throw Error("holding out ", share, " of ", count,
                " examples leaves none to train on; lower the parameter '", parameter, "'");
  }
  return split;
}

void hold_out_test_set(Dataset& data, double share) {
  if (data.train.numbers.empty()) {
    data.train.numbers = row_numbers(data.train.size());
  }
  if (share <= 0 || share >= 1 || data.train.size() == 0) {
    data.tests_on_training_rows = data.validation.size() == 0;
    data.test = data.tests_on_training_rows ? data.train : data.validation;
    return;
  }
  const RowSplit split = split_off(data.train.size(), share, Stream::holdout, "holdout");
  data.test = data.train.selection(split.chosen);
  data.train = data.train.selection(split.rest);
}

}  // namespace

Dataset with_all_parts(Dataset data, const DataSpec& spec) {
  if (data.train.size() == 0 && data.test.size() > 0) {
    data.train = std::exchange(data.test, {});
  }
  for (const auto& [name, part] :
       {std::pair("test", &data.test), {"validation", &data.validation}}) {
    if (part->size() > 0 && part->shape != data.train.shape) {
      throw Error(spec.source, " has training inputs of shape ", shape_text(data.train.shape),
                  " but ", name, " inputs of shape ", shape_text(part->shape));
    }
  }
  if (data.test.size() == 0) {
    hold_out_test_set(data, spec.holdout);
  }
  if (data.validation.size() == 0) {
    data.validation_share =
        spec.validation.value_or(data.tests_on_training_rows ? 0 : default_validation);
    data.validation = take_validation(data.train, data.validation_share);
  }
  return data;
}

Examples take_validation(Examples& examples, double share) {
  if (share <= 0 || examples.size() < 2) {
    return {.shape = examples.shape};
  }
  const RowSplit split = split_off(examples.size(), share, Stream::validation, "validation");
  Examples validation = examples.selection(split.chosen);
  examples = examples.selection(split.rest);
  return validation;
}

}  // namespace jobq::ml
