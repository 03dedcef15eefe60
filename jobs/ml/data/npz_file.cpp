#include "jobs/ml/data/npz_file.hpp"

#include <zip.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/gzip.hpp"
#include "jobs/ml/formats/npy.hpp"

namespace jobq::ml {
namespace {

namespace fs = std::filesystem;

/// What numpy.savez writes: a zip file with NAME.npy for each array.
// NOLINTBEGIN(clang-analyzer-nullability.*): it does not follow the check of a unique_ptr.
class NpzArchive {
 public:
  explicit NpzArchive(const fs::path& file)
      : zip_(zip_open(file.c_str(), ZIP_RDONLY, &error_code_), zip_discard) {
    for (zip_int64_t i = 0; zip_ && i < zip_get_num_entries(zip_.get(), 0); ++i) {
      const char* entry = zip_get_name(zip_.get(), static_cast<zip_uint64_t>(i), 0);
      if (const std::string name = lowercase(entry != nullptr ? entry : "");
          name.ends_with(".npy")) {
        entries_.emplace(name.substr(0, name.size() - 4), i);
      }
    }
  }

  void require_open() const {
    if (!zip_) {
      zip_error_t error;
      zip_error_init_with_code(&error, error_code_);
      const std::string why = zip_error_strerror(&error);
      zip_error_fini(&error);
      throw Error("it cannot be opened (", why, "); copy it again, or save it with numpy.savez");
    }
  }

  /// By their names in lower case.
  [[nodiscard]] const std::map<std::string, zip_uint64_t>& entries() const { return entries_; }

  [[nodiscard]] NpyArray read(const std::string& name) const {
    const auto damaged = [](const char* why) {
      return Error("it cannot be unpacked (", why, "); save or copy the file again");
    };
    zip_stat_t stat;
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
        zip_fopen_index(zip_.get(), entries_.at(name), 0), zip_fclose);
    if (!entry || zip_stat_index(zip_.get(), entries_.at(name), 0, &stat) != 0) {
      throw damaged(zip_strerror(zip_.get()));
    }
    if (stat.size > max_file_bytes) {
      throw Error("it is larger than the limit of ", max_file_bytes, " bytes");
    }
    // The stated size may be false, so memory is taken only as the bytes come.
    std::string bytes;
    std::array<char, 65536> buffer{};
    while (const zip_int64_t count = zip_fread(entry.get(), buffer.data(), buffer.size())) {
      if (count < 0 || bytes.size() > stat.size) {
        throw damaged(count < 0 ? zip_file_strerror(entry.get()) : "it is too long");
      }
      bytes.append(buffer.data(), static_cast<std::size_t>(count));
    }
    return NpyArray(std::move(bytes));
  }

 private:
  int error_code_ = 0;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::map<std::string, zip_uint64_t> entries_;
};
// NOLINTEND(clang-analyzer-nullability.*)

struct ArrayNames {
  std::string inputs;
  std::string targets;
};

/// As in Keras's files (x_train) and MedMNIST's (train_images).
std::optional<ArrayNames> find_part(const NpzArchive& archive,
                                    std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    const std::string suffix = part.empty() ? "" : concat('_', part);
    const std::string prefix = part.empty() ? "" : concat(part, '_');
    for (const ArrayNames& names : {ArrayNames{"x" + suffix, "y" + suffix},
                                    {prefix + "x", prefix + "y"},
                                    {prefix + "images", prefix + "labels"}}) {
      if (!archive.entries().contains(names.inputs)) {
        continue;
      }
      if (!archive.entries().contains(names.targets)) {
        throw Error("it has the array ", names.inputs, " but not ", names.targets,
                    "; save the targets under that name");
      }
      return names;
    }
  }
  return std::nullopt;
}

Examples npz_inputs(NpyArray array) {
  const Shape& all = array.shape();
  if (all.size() > 4) {
    throw Error("its shape is ", shape_text(all), ", but inputs must be rows of a table or images");
  }
  if (all.size() == 4 && all[3] < all[1] && all[3] <= 4) {
    array.move_last_axis_to_second();
  }
  Examples examples{.shape = Shape(all.begin() + 1, all.end())};
  if (examples.shape.size() % 2 == 0) {
    examples.shape.insert(examples.shape.begin(), 1);  // One feature, or one channel.
  }
  if (examples.shape.size() == 3 && array.holds_bytes()) {
    examples.pixels = array.to_bytes();
  } else {
    examples.values = array.to_floats();
  }
  return examples;
}

std::vector<float> from_one_hot(const std::vector<float>& values, std::int64_t classes) {
  std::vector<float> targets;
  for (auto row = values.begin(); row != values.end(); row += classes) {
    if (std::count(row, row + classes, 1) != 1 ||
        std::count(row, row + classes, 0) != classes - 1) {
      throw Error("it has ", classes, " values for each example, and they are not one-hot at ",
                  "index ", targets.size(), "; give one target for each");
    }
    targets.push_back(static_cast<float>(std::find(row, row + classes, 1) - row));
  }
  return targets;
}

std::vector<float> npz_targets(const NpyArray& array, const std::vector<std::string>& labels) {
  const std::int64_t width = element_count(array.shape()) / array.shape()[0];
  if (!array.holds_text()) {
    return width == 1 ? array.to_floats() : from_one_hot(array.to_floats(), width);
  }
  if (width > 1) {
    throw Error("it has ", width, " names for each example; give one target for each");
  }
  std::map<std::string, std::size_t> indexes;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    indexes.emplace(labels[i], i);
  }
  std::vector<float> targets;
  for (const std::string& name : array.to_texts()) {
    if (!indexes.contains(name)) {
      throw Error(quote(name), " is none of the classes ", quote(listed(labels)));
    }
    targets.push_back(static_cast<float>(indexes.at(name)));
  }
  return targets;
}

Error no_known_arrays(const NpzArchive& archive) {
  std::vector<std::string> names;
  for (const auto& [name, index] : archive.entries()) {
    names.push_back(quote(name));
  }
  return Error("it has no arrays x and y", names.empty() ? "" : ", only " + listed(names),
               "; save them with numpy.savez(file, x=inputs, y=targets)");
}

}  // namespace

bool is_npz_file(const fs::path& file) {
  return lowercase(file.extension().string()) == ".npz" ||
         (fs::is_regular_file(file) && !NpzArchive(file).entries().empty());
}

Dataset read_npz_file(const fs::path& file, const std::vector<std::string>& labels) {
  const NpzArchive archive(file);
  archive.require_open();
  struct Part {
    Examples* examples;
    ArrayNames names;
    NpyArray targets;
  };
  Dataset data;
  std::vector<Part> parts;
  std::set<std::string> class_names;
  for (const auto& [examples, names] :
       {std::pair(&data.train, find_part(archive, {"train", ""})),
        {&data.validation, find_part(archive, {"val", "valid", "validation"})},
        {&data.test, find_part(archive, {"test"})}}) {
    if (const std::optional<ArrayNames>& found = names) {
      parts.push_back(
          {.examples = examples, .names = *found, .targets = naming_file(found->targets, [&] {
                                                    return archive.read(found->targets);
                                                  })});
    }
  }
  for (const Part& part : parts) {
    if (part.targets.holds_text()) {
      const auto names = naming_file(part.names.targets, [&] { return part.targets.to_texts(); });
      class_names.insert(names.begin(), names.end());
      data.labels = labels.empty() ? std::vector(class_names.begin(), class_names.end()) : labels;
    }
  }
  for (const Part& part : parts) {
    const NpyArray inputs =
        naming_file(part.names.inputs, [&] { return archive.read(part.names.inputs); });
    if (inputs.shape()[0] != part.targets.shape()[0]) {
      throw Error(part.names.inputs, " has ", inputs.shape()[0], " examples, but ",
                  part.names.targets, " has ", part.targets.shape()[0]);
    }
    *part.examples = naming_file(part.names.inputs, [&] { return npz_inputs(inputs); });
    part.examples->targets =
        naming_file(part.names.targets, [&] { return npz_targets(part.targets, data.labels); });
    data.from_idx = inputs.shape().size() > 2 && !part.targets.holds_fractions();
  }
  if (data.train.size() + data.test.size() == 0) {
    throw no_known_arrays(archive);
  }
  return data;
}

}  // namespace jobq::ml
