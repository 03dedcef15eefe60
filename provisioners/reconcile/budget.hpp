#pragma once

#include <cstdint>

#include "provisioners/reconcile/situation.hpp"

namespace jobq::provisioners {

enum class Funds : std::uint8_t {
  enough,
  /// What is left pays only for checkpointing and delivering.
  wind_down,
  /// And now not even for that.
  exhausted
};

Funds funds_of(const Situation& situation);

/// Whether one more machine at that price could do some work before it had to wind down.
bool can_afford(const Situation& situation, double price_per_hour);

/// How long the rest of the budget would pay for one machine; nullopt for ever.
std::optional<Millis> affordable_lifetime(const Situation& situation, double price_per_hour);

}  // namespace jobq::provisioners
