#pragma once

#include "clients/cli/context.hpp"

namespace jobq::cli::api {

/// `jq api watch`. It returns at the end of its input.
void watch_tasks(const Context& context);

}  // namespace jobq::cli::api
