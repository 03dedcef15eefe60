#pragma once

#include "queue/store/store.hpp"

namespace jobq::cli::api {

/// Starts a worker in the background if the default pool has none, and no provider to make one.
/// It leaves once it has been idle for `linger`. Returns when it has joined; throws UserError if
/// it exits before.
void provide_default_worker(store::Store& store, Millis linger);

}  // namespace jobq::cli::api
