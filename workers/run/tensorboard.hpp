#pragma once

#include <utility>

#include "queue/files/file.hpp"
#include "queue/wire/messages.hpp"

namespace jobq {

/// Writes one run's metrics as a TensorBoard event file in the task's output folder.
///
/// The file is made at the first metric, and its name depends only on the arguments here. So a
/// worker that reads a dead worker's events again replaces the file, and no point is doubled.
class TensorBoardWriter {
 public:
  TensorBoardWriter(fs::path output, RunId run, Instant claimed_at)
      : output_(std::move(output)), run_(run), claimed_at_(claimed_at) {}

  /// Throws std::system_error if the disk refuses.
  void add(const MetricsEvent& event, Instant now);

 private:
  fs::path output_;
  RunId run_;
  Instant claimed_at_;
  File file_;
};

}  // namespace jobq
