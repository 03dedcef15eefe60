#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jobs/ml/data/dataset.hpp"

namespace jobq::ml {

/// Whether it has folders in it, and no IDX files. Only a built-in data set's name is relative.
bool is_image_folder(const std::filesystem::path& folder);

/// Lists a folder that has a folder of images for each class, directly or under train/, val/ and
/// test/. The classes are `labels`, or else those found, sorted. `train` is never empty, and the
/// parts have no shape yet. Throws Error.
Dataset list_image_folder(const std::filesystem::path& folder, std::vector<std::string> labels);

/// As quote(), but a long path loses its start, and not its file name.
std::string shown_path(const std::string& path);

}  // namespace jobq::ml
