// Names from a workflow's file that become parts of paths.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>

#include "base/file.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::step {

/// With `_` for all but ASCII letters, digits, `.` and `-`, and at most 64 long.
inline std::string plain_name(const std::string& name) {
  std::string plain = name.substr(0, 64);
  std::ranges::replace_if(
      plain, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return plain;
}

/// Throws StepError unless `path`, which is `what`, leads down from a folder.
inline void require_below(const fs::path& path, const std::string& what) {
  if (path.empty() || path.is_absolute() || std::count(path.begin(), path.end(), "..") > 0) {
    throw StepError(what + " must be a relative path without '..', and is " + quote(path.native()));
  }
}

}  // namespace jobq::step
