#pragma once

#include <filesystem>
#include <string>

namespace jobq::ml {

/// Copies an HTTP or HTTPS address to `file`, printing progress. Throws Error if the server
/// refuses, stalls, or sends more than any known data set holds.
void download(const std::string& url, const std::filesystem::path& file);

}  // namespace jobq::ml
