#pragma once

#include "clients/cli/command.hpp"

namespace jobq {

/// It has no `run`: jq-top reads the same syntax, and carries it out.
Command top_command();

}  // namespace jobq
