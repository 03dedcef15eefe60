#pragma once

#include <cstddef>
#include <cstdint>

#include "base/clock.hpp"
#include "queue/model/state.hpp"

// A probe is a look into a running task, which its worker takes for whoever asks the queue.

namespace jobq {

/// Never reused.
using ProbeId = std::int64_t;

enum class ProbeKind : std::uint8_t { stack, flame };

constexpr auto enumerator_names(ProbeKind) {
  return std::to_array<std::string_view>({"stack", "flame"});
}

inline constexpr Millis usual_flame_duration = std::chrono::seconds(5);
inline constexpr Millis shortest_flame_duration = std::chrono::seconds(1);
inline constexpr Millis longest_flame_duration = std::chrono::minutes(5);

/// How long a worker gives a probe beyond its duration.
inline constexpr Millis probe_patience = std::chrono::seconds(60);

/// Of an answer, in bytes.
inline constexpr std::size_t longest_probe_text = 4 << 20;
inline constexpr std::size_t longest_probe_problem = 4 << 10;

}  // namespace jobq
