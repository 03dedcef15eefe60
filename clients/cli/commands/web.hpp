#pragma once

#include "clients/cli/command.hpp"

namespace jobq {

/// It has no `run`: jq-web carries it out.
Command web_command();

}  // namespace jobq
