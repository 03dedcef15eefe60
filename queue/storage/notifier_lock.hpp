#pragma once

#include <cstdint>
#include <string_view>

#include "queue/storage/queue_paths.hpp"

// A notifier is a process that runs one notify rule's command, for as long as the rule has ends to
// deliver. It holds the rule's lock, which is also its bell.

namespace jobq::storage {

/// The word that makes jobq a notifier. It is no command for people, so help does not list it.
inline constexpr std::string_view notifier_word = "deliver-notifications";
/// It is started with its lock, so that a busy queue does not start more of them meanwhile.
inline constexpr int notifier_lock_descriptor = 3;

fs::path notifier_lock(const QueuePaths& queue, std::int64_t rule);

/// Starts the rule's notifier, or rings it if it is there. If that fails, the ends go on waiting.
void wake_notifier(const QueuePaths& queue, std::int64_t rule) noexcept;

}  // namespace jobq::storage
