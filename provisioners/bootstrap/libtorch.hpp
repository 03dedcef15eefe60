#pragma once

#include <map>
#include <string>

#include "base/file.hpp"

namespace jobq::provisioners {

/// What jq-job runs to find or fetch the pinned release of LibTorch.
fs::path libtorch_script();

/// False if this installation's jq-job is linked to a LibTorch of the user's, or if it has none.
bool loads_pinned_libtorch();

/// What jq-job loads of that build, by each file's place among Python's packages. This host fetches
/// the build if it lacks it. Throws UserError.
std::map<std::string, fs::path> libtorch_files(const std::string& build);

}  // namespace jobq::provisioners
