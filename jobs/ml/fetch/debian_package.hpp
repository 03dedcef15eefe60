#pragma once

#include <filesystem>
#include <string>

namespace jobq::ml {

/// Fetches a package from this host's APT sources and unpacks it inside `work`, an empty folder.
/// It needs no root and installs nothing. Returns what stands for "/" there, or throws Error.
std::filesystem::path unpack_debian_package(const std::string& package,
                                            const std::filesystem::path& work);

}  // namespace jobq::ml
