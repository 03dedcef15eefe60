// The three kinds of server. `to` does not exist yet, and its folder is private and may be used.
// All of it throws std::runtime_error.
#pragma once

#include "base/file.hpp"
#include "jobs/workflow/step/remote/location.hpp"

namespace jobq::step {

void clone_repository(const Location& git, const fs::path& to);

/// False if the server says that there is no such file.
bool download(const Location& http, const fs::path& to);

/// A file, or the folder of all that is under the key. False if there is neither.
bool copy_from_s3(const Location& s3, const fs::path& to);
void copy_to_s3(const fs::path& from, const Location& s3);
/// Checks what can be known without asking the server.
void check_s3(const Location& s3);

}  // namespace jobq::step
