#pragma once

#include <map>
#include <string>
#include <vector>

#include "queue/files/file.hpp"

namespace jobq {

/// What `programs` load besides glibc and the GPU driver: each file of this host, by the name under
/// which it is asked for. One file may have several names. Throws UserError.
std::map<std::string, fs::path> libraries_of(const std::vector<fs::path>& programs);

}  // namespace jobq
