#pragma once

#include <cstdint>
#include <string>

#include "jobs/sweep/decision.hpp"
#include "jobs/sweep/settings.hpp"

namespace jobq::sweep {

/// The value of its event `wake`.
JsonValue wake_for(const Settings& settings);

/// The lines of the task protocol that carry out `decision` for the sweep with the id `sweep`.
std::string events_of(const Decision& decision, const Settings& settings, std::int64_t sweep);

/// What `jq-sweep check` prints: each range's ends and every choice, for `jq sweep` to try in a
/// trial, and how many points a grid has.
std::string outline_of(const Settings& settings);

}  // namespace jobq::sweep
