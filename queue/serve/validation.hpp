#pragma once

#include "queue/store/runs/admission.hpp"

// What comes down a pipe is checked before the store sees it, as the store trusts its callers.

namespace jobq {

/// Puts the worker in its machine's pool. Throws UserError for values that no worker has.
void validate(Hello& hello, const Admission& admission);

/// Throws UserError for what no worker sends. A spawn that a task may not make fails that task.
void validate(Request& request, const Admission& admission, Store& store);

}  // namespace jobq
