#pragma once

#include <filesystem>
#include <string>

#include "jobs/ml/data/dataset.hpp"

namespace jobq::ml {

/// Whether it has folders or images in it, and no IDX files. Only a built-in data set's name is
/// relative.
bool is_image_folder(const std::filesystem::path& folder);

/// Lists a folder that has a folder of images for each class, directly or under train/, val/ and
/// test/. The classes are the spec's labels, or else those found, sorted. If the spec needs no
/// target, the images to test on that are in no class are `unlabelled`. The parts have no shape
/// yet. Throws Error.
Dataset list_image_folder(const DataSpec& spec);

/// As quote(), but a long path loses its start, and not its file name.
std::string shown_path(const std::string& path);

}  // namespace jobq::ml
