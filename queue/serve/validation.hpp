#pragma once

#include "queue/store/runs/admission.hpp"

// What comes down a pipe is checked before the store sees it, as the store trusts its callers.

namespace jobq::serve {

/// Puts the worker in its machine's pool. Throws UserError for values that no worker has.
void validate(protocol::Hello& hello, const store::Admission& admission);

/// Throws UserError for what no worker sends. A spawn that a task may not make fails that task.
void validate(protocol::Request& request, const store::Admission& admission, store::Store& store);

}  // namespace jobq::serve
