#pragma once

#include <functional>

#include "clients/cli/remote/dialogue.hpp"

namespace jobq::cli {

/// The other end of `attach_terminal`. It forks `program` on a new terminal, and returns how that
/// ended. If the dialogue breaks off, it hangs up on the program and throws PipeError.
remote::Exit serve_terminal(remote::Dialogue& dialogue, const std::function<int()>& program);

}  // namespace jobq::cli
