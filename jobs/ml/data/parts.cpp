#include "jobs/ml/data/parts.hpp"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "jobs/ml/data/random.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/log.hpp"

namespace jobq::ml {
namespace {

/// Shuffles by each file's path within the data set. By their places, removing one damaged image
/// would deal all the others anew, and a resumed run would be tested on what it had trained on.
std::vector<std::int64_t> shuffled_by_name(const std::vector<std::string>& files, Stream stream) {
  const auto [first, last] = std::ranges::minmax(files);
  const std::string shared(first.begin(), std::ranges::mismatch(first, last).in1);
  const std::size_t start = shared.rfind('/') + 1;
  std::vector<std::uint64_t> keys;
  keys.reserve(files.size());
  for (const std::string& file : files) {
    const uLong name =
        crc32_z(0, reinterpret_cast<const Bytef*>(&file[start]), file.size() - start);
    keys.push_back(derive_seed(static_cast<std::int64_t>(name), stream));
  }
  std::vector<std::int64_t> rows = row_numbers(std::ssize(files));
  std::ranges::stable_sort(rows, {},
                           [&](std::int64_t row) { return keys[static_cast<std::size_t>(row)]; });
  return rows;
}

RowSplit split_off(const Examples& examples, double share, Stream stream, const char* parameter) {
  const std::int64_t count = examples.size();
  RowSplit split = examples.files.empty()
                       ? split_rows(count, share, derive_seed(0, stream))
                       : split_rows(shuffled_by_name(examples.files, stream), share);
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
  if (share > 0 && data.validation.size() > 0) {
    say("The data has no test set, so its ", data.validation.size(),
        " validation examples are kept for the test");
    data.test = std::exchange(data.validation, {});
    return;
  }
  if (share <= 0 || share >= 1 || data.train.size() == 0) {
    data.tests_on_training_rows = data.validation.size() == 0;
    data.test = data.tests_on_training_rows ? data.train : data.validation;
    return;
  }
  const RowSplit split = split_off(data.train, share, Stream::holdout, "holdout");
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
  const RowSplit split = split_off(examples, share, Stream::validation, "validation");
  Examples validation = examples.selection(split.chosen);
  examples = examples.selection(split.rest);
  return validation;
}

}  // namespace jobq::ml
