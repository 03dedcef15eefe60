#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "queue/wire/messages.hpp"

namespace jobq {

inline constexpr std::size_t longest_event_line = 64 << 20;
inline constexpr std::size_t longest_result = 1 << 20;
inline constexpr std::size_t longest_note = 4 << 10;

/// What one line of $JQ_EVENTS says. A line may say several things.
struct EventLine {
  std::optional<MetricsEvent> metrics;
  std::optional<ProgressEvent> progress;
  /// Its path is still the one that the task gave.
  std::optional<CheckpointEvent> checkpoint;
  /// The checkpoint is only this rank's part of one.
  bool is_part = false;
  std::optional<ResultEvent> result;
  /// Why its result was left out, if it was.
  std::string refused_result;
  std::optional<NoteEvent> note;
  std::optional<PortsEvent> ports;
  /// Why the task cannot use its GPU.
  std::string gpu_fault;
  std::string storage_fault;
  /// A JSON array.
  std::optional<std::string> spawn;
  /// Parts that were left out, and why. The rest of the line stands.
  std::vector<std::string> problems;
};

/// Accepts the bare NaN, Infinity and -Infinity that Python writes. Never throws on bad input.
EventLine parse_event_line(std::string_view line);

}  // namespace jobq
