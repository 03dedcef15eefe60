#pragma once

#include <string>

#include "base/file.hpp"

namespace jobq::step {

/// Unpacks beside `fetched`, and returns the result. `kind` is `none`, `tar` or `zip`. If it is
/// empty, only a gzipped tar file is unpacked. As on Argo, an archive of one file or folder gives
/// just that. Throws std::runtime_error.
fs::path unpack(const fs::path& fetched, const std::string& kind);

/// As a gzipped tar file of one entry.
void pack(const fs::path& source, const fs::path& archive);

}  // namespace jobq::step
