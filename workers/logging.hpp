#pragma once

#include <string>

#include "base/environment.hpp"

namespace jobq::workers {

/// Has spdlog write to stderr, in the form that suits a terminal, a file or the journal.
void set_up_logging(const std::string& program, const Environment& environment, bool quiet);

}  // namespace jobq::workers
