#pragma once

#include "queue/store/notify/rules.hpp"

namespace jobq::cli {

/// What `storage::wake_notifier` starts. It returns at once, and leaves a process that delivers the
/// rule's ends one at a time, until none is waiting.
int run_notifier(const storage::QueuePaths& queue, store::RuleId rule);

}  // namespace jobq::cli
