#pragma once

#include <optional>

#include "queue/protocol/remote_shell.hpp"
#include "queue/store/records.hpp"
#include "queue/store/store.hpp"

namespace jobq::display {

bool is_on_this_host(const store::WorkerRecord& worker);

/// How its pool logs in to the worker's host, if it is one of an ssh pool's.
std::optional<protocol::SshTarget> pool_login(store::Store& store,
                                              const store::WorkerRecord& worker);

}  // namespace jobq::display
