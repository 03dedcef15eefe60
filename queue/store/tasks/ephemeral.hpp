#pragma once

#include <cstdint>

#include "queue/store/writer.hpp"

namespace jobq::store {

/// Takes the ephemeral children that `parent` spawned up to `last_attempt`, and that have ended,
/// out of its inputs. Lets go of the files of all such children that no unfinished task needs. The
/// cost does not grow with the children that earlier calls have dealt with.
void spend_children(Writer& writer, TaskId parent, std::int64_t last_attempt);

}  // namespace jobq::store
