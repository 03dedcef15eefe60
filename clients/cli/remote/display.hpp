#pragma once

#include "base/environment.hpp"
#include "clients/cli/remote/dialogue.hpp"

// What the queue's host must know to make output look as if it were made here.

namespace jobq::cli::remote {

Widths current_widths();

/// Fills in `display`, `widths` and `has_one_stream`.
void describe_display(Run& run, const Environment& environment);

}  // namespace jobq::cli::remote
