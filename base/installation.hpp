#pragma once

#include <string_view>

#include "base/file.hpp"

namespace jobq {

/// The folder of the running program, where its siblings are.
fs::path bin_folder();

/// Holds jobs.d/ and python/.
fs::path share_folder();

std::string_view jobq_version();

}  // namespace jobq
