#pragma once

#include "queue/store/store.hpp"

// These start a worker in the background, which leaves once it has been idle for `linger`. They
// return when it has joined, and throw UserError if it exits before.

namespace jobq::store {

/// If the default pool has none, and no provider to make one.
void provide_default_worker(Store& store, Millis linger);

/// If a light task is due and only pools have workers. This one takes no other task.
void provide_light_worker(Store& store, Millis linger);

}  // namespace jobq::store
