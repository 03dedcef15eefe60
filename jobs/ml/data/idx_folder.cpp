#include "jobs/ml/data/idx_folder.hpp"

#include <set>
#include <string>
#include <utility>

#include "base/text.hpp"
#include "jobs/ml/data/unpacked_cache.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/gzip.hpp"
#include "jobs/ml/formats/idx.hpp"
#include "jobs/ml/formats/idx_rows.hpp"

namespace jobq::ml {
namespace {

namespace fs = std::filesystem;

/// Copies in the wild differ: train-images.idx3-ubyte, emnist-digits-test-labels-idx1-ubyte.gz.
std::optional<fs::path> find_file(const fs::path& folder, IdxPart part, std::string_view role) {
  std::set<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = lowercase(entry.path().filename().string());
    const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
    const bool in_train = has("train");
    const bool in_test = has("t10k") || has("test");
    const bool in_train_or_test = part == IdxPart::train ? in_train : in_test;
    const bool in_part =
        part == IdxPart::validation ? has("val") && !in_train && !in_test : in_train_or_test;
    if (in_part && has(role) && has("idx") && !name.starts_with('.') && entry.is_regular_file()) {
      found.insert(entry.path());
    }
  }
  if (found.empty()) {
    return std::nullopt;
  }
  fs::path first = *found.begin();
  found.erase(first);
  found.erase(first.string() + ".gz");
  if (!found.empty()) {
    throw Error(folder.string(), " has both ", quote(first.filename().string()), " and ",
                quote(found.begin()->filename().string()), "; keep one data set in a folder");
  }
  return first;
}

Examples inputs_from(IdxArray array) {
  const Shape& all = array.shape;
  if (all.size() < 2 || all.size() > 4 || (all.size() == 4 && all[3] < all[1] && all[3] <= 4)) {
    throw Error("its shape is ", shape_text(all), ", but inputs must be [count, features], ",
                "[count, height, width] or [count, channels, height, width]");
  }
  Examples examples{.shape = Shape(all.begin() + 1, all.end())};
  if (examples.shape.size() == 2) {
    examples.shape.insert(examples.shape.begin(), 1);
  }
  if (array.type == IdxArray::Type::u8) {
    examples.pixels = std::move(array.data);
  } else {
    examples.values = array.to_floats();
  }
  return examples;
}

IdxArray read_idx(const fs::path& file) {
  const std::optional<SharedBytes> cached = UnpackedCache::of_user().read(file);
  const SharedBytes bytes = cached ? *cached : read_unpacked(file);
  return naming_file(file, [&] { return parse_idx(bytes); });
}

/// Without a copy in the cache, it does not hold the other rows in memory.
Examples read_inputs(const fs::path& file, Rows rows, std::int64_t count) {
  const std::optional<SharedBytes> cached = UnpackedCache::of_user().read(file);
  return naming_file(file, [&] {
    if (cached) {
      IdxArray all = parse_idx(*cached);
      if (all.type == IdxArray::Type::u8 && all.shape.front() == count) {
        return inputs_from(std::move(all)).subset(rows);
      }
    }
    return inputs_from(read_idx_rows(file, rows, count));
  });
}

Examples read_chosen(const fs::path& images_file, const fs::path& labels_file,
                     const RowChoice& choose) {
  const IdxArray labels = read_idx(labels_file);
  const Examples all{.targets = naming_file(labels_file, [&] { return labels.to_floats(); })};
  const std::vector<std::int64_t> rows = choose(all.targets);
  Examples examples = read_inputs(images_file, rows, all.size());
  examples.targets = all.subset(rows).targets;
  return examples;
}

}  // namespace

bool has_idx_part(const fs::path& folder, IdxPart part) {
  return find_file(folder, part, "images") ||
         (fs::is_directory(folder / "raw") && has_idx_part(folder / "raw", part));
}

std::optional<Examples> read_idx_part(const fs::path& folder, IdxPart part,
                                      const RowChoice& choose) {
  const auto images_file = find_file(folder, part, "images");
  const auto labels_file = find_file(folder, part, "labels");
  if (!images_file && !labels_file) {
    return fs::is_directory(folder / "raw") ? read_idx_part(folder / "raw", part, choose)
                                            : std::nullopt;
  }
  if (!images_file || !labels_file) {
    throw Error((images_file ? images_file : labels_file)->string(), " has no file of ",
                images_file ? "labels" : "images", " beside it");
  }
  if (choose) {
    return read_chosen(*images_file, *labels_file, choose);
  }
  IdxArray images = read_idx(*images_file);
  const IdxArray labels = read_idx(*labels_file);
  const std::int64_t count = images.shape.front();
  if (labels.shape != Shape{count} && labels.shape != Shape{count, 1}) {
    throw Error(labels_file->string(), ": its shape is ", shape_text(labels.shape), ", but ", count,
                " images need one label each");
  }
  Examples examples = naming_file(*images_file, [&] { return inputs_from(std::move(images)); });
  examples.targets = naming_file(*labels_file, [&] { return labels.to_floats(); });
  return examples;
}

}  // namespace jobq::ml
