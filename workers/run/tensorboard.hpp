#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "base/file.hpp"
#include "queue/protocol/messages.hpp"

namespace jobq::workers {

/// Writes one run's metrics as a TensorBoard event file in the task's output folder: under
/// `tensorboard/`, or `tensorboard/rank-N/` for ranks after the first. A point without a step is
/// numbered by how many points its metric has had, in this attempt and earlier ones.
///
/// The file is made at the first metric, and its name depends only on the arguments here. So a
/// worker that reads a dead worker's events again replaces the file, and no point is doubled.
class TensorBoardWriter {
 public:
  TensorBoardWriter(fs::path output, RunId run, Instant claimed_at)
      : output_(std::move(output)), run_(run), claimed_at_(claimed_at) {}

  /// Throws std::system_error if the disk refuses.
  void add(const protocol::MetricsEvent& event, Instant now);

  /// Whether the file's name is one that this class gives.
  static bool has_named(const fs::path& file);

  [[nodiscard]] bool is_open() const { return static_cast<bool>(file_); }

 private:
  void open(Instant now);
  void append(std::string_view records);

  fs::path output_;
  RunId run_;
  Instant claimed_at_;
  File file_;
  std::map<std::string, std::int64_t> points_;
  /// Earlier attempts wrote steps that this one may repeat, and readers have not been told yet.
  bool resuming_ = false;
};

}  // namespace jobq::workers
