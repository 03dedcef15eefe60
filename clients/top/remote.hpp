#pragma once

#include <functional>
#include <span>
#include <string>

#include "clients/top/session.hpp"
#include "queue/protocol/queue_address.hpp"

// For an ssh:// address, the session runs on the queue's host, beside the database and the logs.
// Keys go there and changed lines come back. Ctrl-C and Ctrl-Z act here, even if the link is dead.

namespace jobq::top {

/// Lends this terminal to `jq top WORDS…` on the queue's host. Returns the exit status.
int call(const protocol::QueueAddress& address, std::span<const std::string> words);

/// The other end, on stdin and stdout.
void answer(
    const std::function<void(std::span<const std::string> words, Display&, bool has_colour)>& run);

}  // namespace jobq::top
