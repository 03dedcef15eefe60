#include "jobs/ml/data/parts.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "jobs/ml/data/idx_folder.hpp"
#include "jobs/ml/fetch/fetch.hpp"

namespace jobq::ml {
namespace {

namespace fs = std::filesystem;

/// The source's folder, if its two parts are in files of their own.
std::optional<fs::path> folder_with_both_parts(const std::string& source) {
  const auto* known = std::ranges::find(public_datasets, source, &PublicDataset::name);
  fs::path folder = known == public_datasets.end() ? fs::path(source) : fetch(*known);
  if (source != "line" && fs::is_directory(folder) && has_idx_part(folder, IdxPart::train) &&
      has_idx_part(folder, IdxPart::test)) {
    return folder;
  }
  return std::nullopt;
}

}  // namespace

Dataset load_training_rows(const DataSpec& spec, const RowChoice& choose) {
  if (const auto folder = folder_with_both_parts(spec.source)) {
    return {.train = read_idx_part(*folder, IdxPart::train, choose).value(), .from_idx = true};
  }
  Dataset data = load_dataset(spec);
  data.train = data.train.subset(choose(data.train.targets));
  return data;
}

Dataset load_test_set(const DataSpec& spec) {
  if (const auto folder = folder_with_both_parts(spec.source)) {
    Examples test = read_idx_part(*folder, IdxPart::test).value();
    return {.train = {.shape = test.shape}, .test = std::move(test), .from_idx = true};
  }
  return load_dataset(spec);
}

}  // namespace jobq::ml
