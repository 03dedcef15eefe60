#pragma once

#include <filesystem>

#include "jobs/ml/fetch/catalog.hpp"

namespace jobq::ml {

/// The folder that holds the data set's files: a copy on $JQ_DATA_PATH, else the user's cache,
/// which is filled from the publisher (or $JQ_DATA_MIRROR) or from Debian's package.
/// The cache gets all the files, checked, or none; processes may call this at once. Throws Error.
std::filesystem::path fetch(const PublicDataset& dataset);

}  // namespace jobq::ml
