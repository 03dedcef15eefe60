#include "jobs/ml/data/image_folder.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstddef>
#include <future>
#include <map>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/file.hpp"
#include "base/text.hpp"
#include "jobs/ml/data/idx_folder.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/image.hpp"
#include "jobs/ml/formats/text.hpp"
#include "jobs/ml/log.hpp"

namespace jobq::ml {
namespace {

using Paths = std::vector<std::string>;
using ImagesByClass = std::map<std::string, Paths>;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// What file managers, archivers and notebooks leave behind, which often holds copies of images.
bool is_clutter(const std::string& name) {
  return name.starts_with('.') ||
         is_among(lowercase(name), {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "icon\r",
                                    "lost+found", "__pycache__"});
}

bool is_named_as_image(const fs::path& file) {
  return is_among(lowercase(file.extension().string()), {".jpg", ".jpeg", ".jpe", ".jfif", ".png"});
}

/// Sorted, so that every host numbers the examples alike.
struct FolderEntries {
  explicit FolderEntries(const fs::path& folder) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (std::error_code broken_link; !is_clutter(entry.path().filename())) {
        (entry.is_directory(broken_link) ? folders : files).push_back(entry.path());
      }
    }
    std::ranges::sort(folders);
    std::ranges::sort(files);
  }

  Paths folders;
  Paths files;
};

/// Follows links, but not back to a folder that it has come through.
void add_files_under(const fs::path& folder, std::vector<fs::path> above, Paths& files) {
  const fs::path real = fs::canonical(folder);
  const auto holds = [&](const fs::path& inner) {
    return std::ranges::mismatch(real, inner).in1 == real.end();
  };
  if (std::ranges::any_of(above, holds)) {
    return;
  }
  above.push_back(real);
  const FolderEntries entries(folder);
  files.insert(files.end(), entries.files.begin(), entries.files.end());
  for (const std::string& inner : entries.folders) {
    add_files_under(inner, above, files);
  }
}

bool starts_as_image(const std::string& file) {
  try {
    return looks_like_image(File::open(file, O_RDONLY | O_NONBLOCK).read_at(0, 8));
  } catch (const std::system_error&) {
    return false;
  }
}

/// By their contents, and many at once, since each is a wait for the disk or the network.
std::vector<char> which_are_images(const Paths& files) {
  const std::size_t count = std::min<std::size_t>(16, (files.size() / 64) + 1);
  std::vector<char> answers(files.size());
  std::vector<std::future<void>> threads(count);
  for (std::size_t first = 0; first < count; ++first) {
    threads[first] = std::async(std::launch::async, [&, first] {
      for (std::size_t i = first; i < files.size(); i += count) {
        answers[i] = static_cast<char>(starts_as_image(files[i]));
      }
    });
  }
  std::ranges::for_each(threads, &std::future<void>::get);
  return answers;
}

std::string some_paths(Paths paths, std::size_t most) {
  std::ranges::transform(paths, paths.begin(), shown_path);
  return listed(std::move(paths), most);
}

/// Finds images, and keeps what else it meets for one message.
class ImageSearch {
 public:
  /// Empty if there is no folder. The files beside the classes go to `loose`.
  ImagesByClass classes_in(const fs::path& folder, Paths& loose) {
    ImagesByClass classes;
    if (folder.empty()) {
      return classes;
    }
    const FolderEntries entries(folder);
    loose.insert(loose.end(), entries.files.begin(), entries.files.end());
    for (const fs::path inner : entries.folders) {
      Paths files;
      add_files_under(inner, {fs::canonical(folder)}, files);
      if (Paths images = images_among(files); !images.empty()) {
        classes[inner.filename()] = std::move(images);
      }
    }
    return classes;
  }

  Paths images_among(const Paths& files) {
    const std::vector<char> is_image = which_are_images(files);
    Paths images;
    for (std::size_t i = 0; i < files.size(); ++i) {
      Paths& others = is_named_as_image(files[i]) ? unusable_ : strays_;
      (is_image[i] != 0 ? images : others).push_back(files[i]);
    }
    return images;
  }

  void pass_over(const Paths& paths) { strays_.insert(strays_.end(), paths.begin(), paths.end()); }

  void report() const {
    if (!unusable_.empty()) {
      throw Error("cannot read a JPEG or PNG image from ", some_paths(unusable_, 8),
                  "; convert, replace or remove ", unusable_.size() == 1 ? "it" : "them");
    }
    if (!strays_.empty()) {
      say("Passing over what is not a JPEG or PNG image in the folder of a class: ",
          some_paths(strays_, 3));
    }
  }

 private:
  Paths unusable_;
  Paths strays_;
};

/// Removes from `folders` the first that has one of the words in its name, as "seg_train" has, and
/// returns it; empty if none has.
fs::path take_part(Paths& folders, std::initializer_list<std::string_view> words) {
  const auto found = std::ranges::find_if(folders, [&](const fs::path& folder) {
    std::string name = lowercase(folder.filename().string());
    std::ranges::replace_if(name, [](char c) { return c < 'a' || c > 'z'; }, ' ');
    return std::ranges::any_of(split(name, ' '),
                               [&](const std::string& word) { return is_among(word, words); });
  });
  if (found == folders.end()) {
    return {};
  }
  const fs::path part = *found;
  folders.erase(found);
  const fs::path twice = part / part.filename();  // As an archive of that folder unpacks.
  return FolderEntries(part).folders == Paths{twice} ? twice : part;
}

struct PartFolders {
  fs::path train;
  fs::path validation;
  fs::path test;
  Paths others;
};

/// A class may be called "train" too, or "train_station".
bool are_parts(const PartFolders& parts) {
  if (parts.train.empty()) {
    return false;
  }
  const FolderEntries train(parts.train);
  const bool is_alone = parts.validation.empty() && parts.test.empty();
  return !train.folders.empty() &&
         (!is_alone || (lowercase(parts.train.filename().string()) == "train" &&
                        std::ranges::none_of(train.files, is_named_as_image)));
}

PartFolders find_parts(const fs::path& folder, const std::vector<std::string>& labels) {
  const FolderEntries entries(folder);
  const Paths& all = entries.folders;
  // An archive often unpacks into one folder, and a single class would be nothing to learn from.
  if (all.size() == 1 && std::ranges::none_of(entries.files, is_named_as_image) &&
      !FolderEntries(all[0]).folders.empty() &&
      std::ranges::count(labels, fs::path(all[0]).filename().string()) == 0) {
    return find_parts(all[0], labels);
  }
  PartFolders parts{.others = all};
  parts.train = take_part(parts.others, {"train", "training"});
  parts.validation = take_part(parts.others, {"val", "valid", "validation"});
  parts.test = take_part(parts.others, {"test", "testing"});
  if (parts.train.empty() && !parts.validation.empty() && parts.others.empty()) {
    throw Error(folder.string(), " has no folder train; give one of its folders as 'data'");
  }
  return are_parts(parts) ? parts : PartFolders{.train = folder};
}

auto find_label(const std::vector<std::string>& labels, const std::string& name) {
  const auto exact = std::ranges::find(labels, name);
  return exact != labels.end() ? exact : std::ranges::find(labels, name_key(name), name_key);
}

/// Moves the images of folders that are named after no class, but by date, say, to `unlabelled`.
void take_unlabelled(ImagesByClass& classes, const std::vector<std::string>& labels,
                     Paths& unlabelled) {
  std::erase_if(classes, [&](const auto& entry) {
    const bool is_unknown = !labels.empty() && find_label(labels, entry.first) == labels.end();
    if (is_unknown) {
      unlabelled.insert(unlabelled.end(), entry.second.begin(), entry.second.end());
    }
    return is_unknown;
  });
}

Examples number_images(const ImagesByClass& classes, const std::vector<std::string>& labels) {
  Examples examples;
  for (const auto& [name, files] : classes) {
    const auto label = find_label(labels, name);
    if (label == labels.end()) {
      std::vector<std::string> known(labels.size());
      std::ranges::transform(labels, known.begin(), quote);
      throw Error("the image ", shown_path(files.front()), " is in the class ", quote(name),
                  ", but the classes are ", listed(known), "; rename or move that folder");
    }
    examples.files.insert(examples.files.end(), files.begin(), files.end());
    examples.targets.resize(examples.files.size(), static_cast<float>(label - labels.begin()));
  }
  return examples;
}

}  // namespace

bool is_image_folder(const fs::path& folder) {
  if (!folder.is_absolute() || !fs::is_directory(folder) || has_idx_part(folder, IdxPart::train) ||
      has_idx_part(folder, IdxPart::test)) {
    return false;
  }
  const FolderEntries entries(folder);
  return !entries.folders.empty() || std::ranges::any_of(entries.files, is_named_as_image);
}

Dataset list_image_folder(const DataSpec& spec) {
  std::vector<std::string> labels = spec.csv.labels;
  PartFolders parts = find_parts(spec.source, labels);
  ImageSearch search;
  Paths loose;
  ImagesByClass train = search.classes_in(parts.train, parts.test.empty() ? loose : parts.others);
  const ImagesByClass validation = search.classes_in(parts.validation, parts.others);
  ImagesByClass test = search.classes_in(parts.test, loose);
  Paths unlabelled;
  if (spec.csv.needs_target) {
    search.pass_over(loose);
  } else {
    unlabelled = search.images_among(loose);
    take_unlabelled(parts.test.empty() ? train : test, labels, unlabelled);
  }
  search.pass_over(parts.others);
  search.report();
  if (train.empty() && unlabelled.empty()) {
    throw Error(parts.train.string(), " has no folders of JPEG or PNG images, and no IDX files; ",
                "put the images of each class in a folder of its name");
  }
  if (labels.empty()) {
    for (const auto& [name, files] : train) {
      if (!is_utf8(name)) {
        throw Error("the name of the class ", quote(name), " is not UTF-8; rename its folder");
      }
      labels.push_back(name);
    }
  }
  Dataset data{.train = number_images(train, labels),
               .validation = number_images(validation, labels),
               .test = number_images(test, labels)};
  data.unlabelled = {.targets = std::vector<float>(unlabelled.size()), .files = unlabelled};
  data.labels = std::move(labels);
  return data;
}

std::string shown_path(const std::string& path) {
  constexpr std::size_t longest = 180;
  return quote(path.size() > longest ? "..." + path.substr(path.size() - longest) : path);
}

}  // namespace jobq::ml
