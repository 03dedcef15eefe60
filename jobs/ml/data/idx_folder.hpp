#pragma once

#include <filesystem>
#include <optional>

#include "jobs/ml/data/examples.hpp"

namespace jobq::ml {

enum class IdxPart { train, validation, test };

/// Reads the images and labels of one part from a folder laid out like MNIST's, or like
/// torchvision's with its raw/. Nothing if the folder has neither file. With `choose`, it reads
/// only the images of those rows. Throws Error.
std::optional<Examples> read_idx_part(const std::filesystem::path& folder, IdxPart part,
                                      const RowChoice& choose = {});

bool has_idx_part(const std::filesystem::path& folder, IdxPart part);

}  // namespace jobq::ml
