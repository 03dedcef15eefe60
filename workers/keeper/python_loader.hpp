#pragma once

#include <string>
#include <vector>

#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// If the command is a script whose #! line names Python, puts that Python in front of it.
RunOrder with_interpreter(RunOrder order);

/// The command that imports the order's `preload` with the same interpreter and flags. Empty if the
/// order's command is of a kind that must start cold.
std::vector<std::string> python_loader(const RunOrder& order);

}  // namespace jobq::workers
