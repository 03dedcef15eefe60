#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_value.hpp"
#include "queue/protocol/messages.hpp"

namespace jobq::workers {

inline constexpr std::size_t longest_event_line = 64 << 20;
/// Apart from its spawn, whose entries are parsed one at a time.
inline constexpr std::size_t longest_event = 4 << 20;
inline constexpr std::size_t most_metrics = 100'000;
inline constexpr std::size_t longest_result = 1 << 20;
inline constexpr std::size_t longest_note = 4 << 10;

/// The event file of TensorBoard from which a line's metrics come.
struct ScalarSource {
  std::string file;
  /// Set if it is for the worker to read the file, from there on.
  std::optional<std::int64_t> read_to;
};

/// What one line of $JQ_EVENTS says. A line may say several things.
struct EventLine {
  std::optional<protocol::MetricsEvent> metrics;
  std::optional<ScalarSource> source;
  /// 0 if it is the run's own.
  int rank = 0;
  std::optional<protocol::ProgressEvent> progress;
  /// Its path is still the one that the task gave.
  std::optional<protocol::CheckpointEvent> checkpoint;
  /// The checkpoint is only this rank's part of one.
  bool is_part = false;
  std::optional<protocol::ResultEvent> result;
  std::optional<protocol::NoteEvent> note;
  std::optional<protocol::PortsEvent> ports;
  /// Why the task cannot use its GPU.
  std::string gpu_fault;
  std::string storage_fault;
  std::string requeue;
  /// As it was written, and not yet checked.
  std::optional<std::string> spawn;
  /// The members that steer children, not yet checked either.
  std::vector<JsonValue> supervision;
  /// Parts that were left out, and why. The rest of the line stands.
  std::vector<std::string> problems;
  /// Set if what was left out is something without which the task must not succeed.
  std::string fault;
};

/// Accepts the bare NaN, Infinity and -Infinity that Python writes. Never throws on bad input.
EventLine parse_event_line(std::string_view line);

}  // namespace jobq::workers
