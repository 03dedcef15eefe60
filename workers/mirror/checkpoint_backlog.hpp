#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "queue/protocol/messages.hpp"

namespace jobq::workers {

/// A run's checkpoints that have yet to reach the queue. It ranks them as the queue's retention
/// will, to tell which need not travel. Any thread may call it.
class CheckpointBacklog {
 public:
  explicit CheckpointBacklog(Retention retention) : retention_(std::move(retention)) {}

  /// Takes all the run's events, in order. Metrics can rank the checkpoint of their step.
  void note(const protocol::TaskEvent& event, int rank);

  /// False if the checkpoint at this offset is to be skipped. Otherwise it no longer can be.
  bool begin_sending(std::int64_t offset);
  void forget(std::int64_t offset);

  /// Forgets those that retention would drop, and returns their paths.
  std::vector<std::string> take_surplus();

  [[nodiscard]] bool is_empty();

 private:
  struct Entry {
    std::string path;
    std::optional<std::int64_t> step;
    std::optional<double> score;
    /// It is on its way, or is a part, which the other ranks would not skip alike.
    bool must_travel = false;
  };

  void add(std::int64_t offset, const protocol::CheckpointEvent& checkpoint);
  void adopt(const protocol::MetricsEvent& reported);
  [[nodiscard]] std::optional<double> score_in(const Metrics& metrics) const;
  void rank(std::int64_t offset, Entry& entry, std::optional<double> score);
  [[nodiscard]] bool is_surplus(std::int64_t offset, const Entry& entry) const;

  const Retention retention_;
  std::mutex mutex_;
  std::map<std::int64_t, Entry> entries_;
  std::optional<int> keep_;
  /// The scores and offsets of the best `keep_`, delivered or not.
  std::set<std::pair<double, std::int64_t>> best_;
  std::int64_t latest_ = 0;
  std::optional<std::int64_t> reported_step_;
  std::optional<double> reported_score_;
};

}  // namespace jobq::workers
