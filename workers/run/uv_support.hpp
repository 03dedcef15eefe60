#pragma once

#include "base/environment.hpp"
#include "queue/protocol/messages.hpp"
#include "queue/storage/storage.hpp"

namespace jobq::workers {

/// Tells jq-uv where a task with an upload may share environments. A Python function whose
/// interpreter this host lacks gets a `command` that runs it in its project's.
void prepare_for_uv(Environment& environment, std::vector<std::string>& command,
                    const protocol::Start& start, const storage::Storage& storage);

}  // namespace jobq::workers
