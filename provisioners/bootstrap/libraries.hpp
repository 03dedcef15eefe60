#pragma once

#include <map>
#include <span>
#include <string>

#include "base/file.hpp"

namespace jobq::provisioners {

/// All that `loader` would load for a program or library on this host, by name. Throws UserError.
std::map<std::string, fs::path> ask_loader(const std::string& loader, const fs::path& program);

/// What `programs` load besides glibc and the GPU driver: each file of this host, by the name under
/// which it is asked for. One file may have several names. Throws UserError.
std::map<std::string, fs::path> libraries_of(std::span<const fs::path> programs);

}  // namespace jobq::provisioners
