#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jobs/ml/data/dataset.hpp"

namespace jobq::ml {

/// Whether it is named .npz, or is an archive of arrays under another name.
bool is_npz_file(const std::filesystem::path& file);

/// The parts that the file has, of which there is at least one; the others are empty. Class names
/// take the order of `labels`, unless there are none. Throws Error.
Dataset read_npz_file(const std::filesystem::path& file, const std::vector<std::string>& labels);

}  // namespace jobq::ml
