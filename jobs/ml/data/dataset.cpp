#include "jobs/ml/data/dataset.hpp"

#include <algorithm>
#include <filesystem>
#include <random>
#include <utility>

#include "jobs/ml/data/idx_folder.hpp"
#include "jobs/ml/data/random.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/fetch/fetch.hpp"
#include "jobs/ml/formats/file.hpp"
#include "jobs/ml/log.hpp"

namespace jobq::ml {
namespace {

namespace fs = std::filesystem;

/// y = 3x + 1 + noise, with x and the noise normal, of deviation 1 and 0.1.
Examples line(std::int64_t count, std::int64_t part) {
  std::mt19937_64 random(derive_seed(0, Stream::line, part));
  std::normal_distribution<float> normal;
  Examples examples{.shape = {1}};
  while (examples.size() < count) {
    const float x = normal(random);
    examples.values.push_back(x);
    examples.targets.push_back(3 * x + 1 + 0.1F * normal(random));
  }
  return examples;
}

Dataset hold_out(const Examples& all, double share) {
  if (share <= 0 || share >= 1) {
    return {.train = all, .test = all};
  }
  const RowSplit split = split_rows(all.size(), share, derive_seed(0, Stream::holdout));
  if (split.rest.empty()) {
    throw Error("holding out ", share, " of ", all.size(),
                " examples leaves none to train on; lower the parameter 'holdout'");
  }
  return {.train = all.subset(split.rest), .test = all.subset(split.chosen)};
}

Dataset load_idx(const fs::path& folder, double holdout) {
  auto train = read_idx_part(folder, IdxPart::train);
  auto test = read_idx_part(folder, IdxPart::test);
  if (!train && !test) {
    throw Error(folder.string(), " has no IDX files named like train-images-idx3-ubyte and ",
                "train-labels-idx1-ubyte, plain or gzipped");
  }
  if (train && test && train->shape != test->shape) {
    throw Error(folder.string(), " has training images of shape ", shape_text(train->shape),
                " but test images of shape ", shape_text(test->shape));
  }
  Dataset dataset = train && test ? Dataset{.train = std::move(*train), .test = std::move(*test)}
                                  : hold_out(train ? *train : *test, holdout);
  dataset.from_idx = true;
  return dataset;
}

Dataset load_csv(const DataSpec& spec) {
  std::string bytes = read_file(spec.source);
  CsvTable table =
      naming_file(spec.source, [&] { return parse_csv_table(std::move(bytes), spec.csv); });
  for (const std::string& warning : table.warnings) {
    say("Warning: ", spec.source, ": ", warning);
  }
  Dataset dataset = hold_out({.shape = {std::ssize(table.features)},
                              .values = std::move(table.values),
                              .targets = std::move(table.targets)},
                             spec.holdout);
  dataset.features = std::move(table.features);
  dataset.labels = std::move(table.labels);
  return dataset;
}

}  // namespace

Dataset load_dataset(const DataSpec& spec) {
  if (spec.source == "line") {
    return {.train = line(4096, 0), .test = line(1024, 1)};
  }
  const auto* known = std::ranges::find(public_datasets, spec.source, &PublicDataset::name);
  if (known != public_datasets.end()) {
    return load_idx(fetch(*known), spec.holdout);
  }
  if (!fs::exists(spec.source)) {
    throw Error("there is no data at ", spec.source,
                "; give fashion-mnist, mnist, line, a folder of IDX files or a CSV file");
  }
  return fs::is_directory(spec.source) ? load_idx(spec.source, spec.holdout) : load_csv(spec);
}

}  // namespace jobq::ml
