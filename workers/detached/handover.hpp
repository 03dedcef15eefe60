#pragma once

#include "base/file.hpp"

// Passes two descriptors from one process to another, through a Unix socket.

namespace jobq::workers {

/// Replaces any socket that is there. Accepting does not block.
File listen_at(const fs::path& socket);

/// Returns the connection, which stays open until the taker drops it. Closed if nobody listens.
File hand_over(const fs::path& socket, int in, int out);

struct Handover {
  File giver;
  File in;
  File out;
};

/// Throws std::runtime_error if there is none.
Handover accept_handover(const File& listener);

}  // namespace jobq::workers
