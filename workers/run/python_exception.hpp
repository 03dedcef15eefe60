#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace jobq::workers {

struct PythonException {
  /// Its type, and the start of its message.
  std::string headline;
  /// Which line says so.
  std::size_t line = 0;
};

/// The exception that ended a Python program, among the `last_lines` of its stderr. Under torchrun
/// or another launcher, it is that of the process that failed.
std::optional<PythonException> find_python_exception(const std::vector<std::string>& lines);

}  // namespace jobq::workers
