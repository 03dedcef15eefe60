#include "jobs/ml/data/dataset.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <random>
#include <utility>

#include "jobs/ml/data/idx_folder.hpp"
#include "jobs/ml/data/image_folder.hpp"
#include "jobs/ml/data/random.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/fetch/fetch.hpp"
#include "jobs/ml/formats/gzip.hpp"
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
  std::string bytes = read_unpacked(spec.source);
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

/// Where the source has a folder of IDX files, which is fetched if need be.
std::optional<fs::path> idx_folder_of(const std::string& source) {
  const auto* known = std::ranges::find(public_datasets, source, &PublicDataset::name);
  if (known != public_datasets.end()) {
    return fetch(*known);
  }
  return source != "line" && fs::is_directory(source) ? std::optional(source) : std::nullopt;
}

bool has_both_parts(const fs::path& folder) {
  return has_idx_part(folder, IdxPart::train) && has_idx_part(folder, IdxPart::test);
}

}  // namespace

Dataset load_dataset(const DataSpec& spec) {
  if (spec.source == "line") {
    return {.train = line(4096, 0), .test = line(1024, 1)};
  }
  if (is_image_folder(spec.source)) {
    Dataset data = list_image_folder(spec.source, spec.csv.labels);
    if (data.test.size() == 0) {
      Dataset parts = hold_out(data.train, spec.holdout);
      data.train = parts.train;
      data.test = parts.test;
    }
    return data;
  }
  if (const auto folder = idx_folder_of(spec.source)) {
    return load_idx(*folder, spec.holdout);
  }
  if (!fs::exists(spec.source)) {
    throw Error("there is no data at ", spec.source,
                "; give fashion-mnist, mnist, line, a folder of IDX files or a CSV file");
  }
  return load_csv(spec);
}

Dataset load_training_rows(const DataSpec& spec, const RowChoice& choose) {
  if (const auto folder = idx_folder_of(spec.source); folder && has_both_parts(*folder)) {
    return {.train = read_idx_part(*folder, IdxPart::train, choose).value(), .from_idx = true};
  }
  Dataset data = load_dataset(spec);
  data.train = data.train.subset(choose(data.train.targets));
  return data;
}

Dataset load_test_set(const DataSpec& spec) {
  if (const auto folder = idx_folder_of(spec.source); folder && has_both_parts(*folder)) {
    Examples test = read_idx_part(*folder, IdxPart::test).value();
    return {.train = {.shape = test.shape}, .test = std::move(test), .from_idx = true};
  }
  return load_dataset(spec);
}

}  // namespace jobq::ml
