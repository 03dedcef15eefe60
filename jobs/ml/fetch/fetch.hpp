#pragma once

#include <filesystem>

#include "jobs/ml/fetch/catalog.hpp"

namespace jobq::ml {

/// The folder that holds the data set's files: a copy on $JQ_DATA_PATH, else the user's cache,
/// which is filled from the publisher or from $JQ_DATA_MIRROR.
/// The cache gets all the files, checked, or none; processes may call this at once.
/// Throws Error, or std::system_error if the cache cannot be written.
std::filesystem::path fetch(const PublicDataset& dataset);

}  // namespace jobq::ml
