#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "queue/protocol/messages.hpp"

namespace jobq::workers {

/// The samples that the queue has not acknowledged. While it is out of reach, neighbours are merged
/// as it would merge them, so that a cut of any length takes the same room.
class SampleBacklog {
 public:
  static constexpr std::size_t most_of_a_run = 120;

  /// A run's must come in order.
  void add(protocol::Sample sample);

  [[nodiscard]] std::vector<protocol::Sample> unacknowledged();
  /// Of the last `unacknowledged`.
  void acknowledge();

 private:
  struct Series {
    std::vector<protocol::Sample> samples;
    /// The age of the last that was sent.
    Millis sent_to{-1};
  };

  std::map<RunId, Series> runs_;
};

}  // namespace jobq::workers
