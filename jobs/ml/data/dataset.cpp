#include "jobs/ml/data/dataset.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <random>

#include "jobs/ml/data/idx_folder.hpp"
#include "jobs/ml/data/image_folder.hpp"
#include "jobs/ml/data/npz_file.hpp"
#include "jobs/ml/data/parts.hpp"
#include "jobs/ml/data/random.hpp"
#include "jobs/ml/data/table_file.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/fetch/fetch.hpp"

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

Dataset read_idx_folder(const fs::path& folder, const DataSpec& spec) {
  Dataset data{.train = read_idx_part(folder, IdxPart::train).value_or(Examples()),
               .test = read_idx_part(folder, IdxPart::test).value_or(Examples()),
               .from_idx = true};
  if (!spec.ignores_validation_files) {
    data.validation = read_idx_part(folder, IdxPart::validation).value_or(Examples());
  }
  if (data.train.size() + data.test.size() == 0) {
    throw Error(folder.string(), " has no IDX files named like train-images-idx3-ubyte and ",
                "train-labels-idx1-ubyte, plain or gzipped, and no images");
  }
  return data;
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
    return with_all_parts({.train = line(4096, 0), .test = line(1024, 1)}, spec);
  }
  if (is_image_folder(spec.source)) {
    return with_all_parts(list_image_folder(spec), spec);
  }
  if (const auto folder = idx_folder_of(spec.source)) {
    return with_all_parts(read_idx_folder(*folder, spec), spec);
  }
  if (!fs::exists(spec.source)) {
    throw Error("there is no data at ", spec.source,
                "; give fashion-mnist, mnist, line, a folder, or a CSV or .npz file");
  }
  if (is_npz_file(spec.source)) {
    const auto read = [&] { return read_npz_file(spec.source, spec.csv.labels); };
    return with_all_parts(naming_file(spec.source, read), spec);
  }
  return load_table(spec);
}

Dataset load_training_rows(const DataSpec& spec, const RowChoice& choose) {
  if (const auto folder = idx_folder_of(spec.source); folder && has_both_parts(*folder)) {
    const double share = has_idx_part(*folder, IdxPart::validation)
                             ? 0
                             : spec.validation.value_or(default_validation);
    const auto choose_unheld = [&](const std::vector<float>& targets) {
      Examples rows{.targets = targets, .numbers = row_numbers(std::ssize(targets))};
      take_validation(rows, share);
      return rows.subset(choose(rows.targets)).numbers;
    };
    return {.train = read_idx_part(*folder, IdxPart::train, choose_unheld).value(),
            .validation_share = share,
            .from_idx = true};
  }
  Dataset data = load_dataset(spec);
  data.train = data.train.subset(choose(data.train.targets));
  return data;
}

}  // namespace jobq::ml
