#include "workers/mirror/checkpoint_backlog.hpp"

#include "queue/model/retention_score.hpp"

namespace jobq::workers {

void CheckpointBacklog::note(const protocol::TaskEvent& event, int rank) {
  const std::scoped_lock lock(mutex_);
  if (const auto* checkpoint = std::get_if<protocol::CheckpointEvent>(&event.what)) {
    add(event.offset, *checkpoint);
  } else if (const auto* reported = std::get_if<protocol::MetricsEvent>(&event.what);
             reported != nullptr && rank == 0 && event.rank == 0) {
    adopt(*reported);
  }
}

void CheckpointBacklog::add(std::int64_t offset, const protocol::CheckpointEvent& checkpoint) {
  Entry& entry = entries_[offset] = {
      .path = checkpoint.path, .step = checkpoint.step, .must_travel = checkpoint.part > 0};
  if (entry.must_travel) {
    return;
  }
  latest_ = offset;
  keep_ = retention_.keep ? retention_.keep : checkpoint.keep;
  const std::optional<double> own = score_in(checkpoint.metrics);
  rank(offset, entry, !own && entry.step == reported_step_ ? reported_score_ : own);
}

void CheckpointBacklog::adopt(const protocol::MetricsEvent& reported) {
  const std::optional<double> score = score_in(reported.metrics);
  if (!retention_.best || !reported.step || !score) {
    return;
  }
  reported_step_ = reported.step;
  reported_score_ = score;
  if (const auto latest = entries_.find(latest_);
      latest != entries_.end() && !latest->second.score && latest->second.step == reported.step) {
    rank(latest_, latest->second, score);
  }
}

std::optional<double> CheckpointBacklog::score_in(const Metrics& metrics) const {
  if (!retention_.best) {
    return 0;
  }
  const auto value = metrics.find(retention_.best->metric);
  return value == metrics.end() ? std::nullopt
                                : std::optional(retention_score(value->second, *retention_.best));
}

void CheckpointBacklog::rank(std::int64_t offset, Entry& entry, std::optional<double> score) {
  if (!score || !keep_) {
    return;
  }
  entry.score = score;
  best_.emplace(*score, offset);
  while (std::ssize(best_) > *keep_) {
    best_.erase(best_.begin());
  }
}

bool CheckpointBacklog::is_surplus(std::int64_t offset, const Entry& entry) const {
  return entry.score && !entry.must_travel && offset != latest_ &&
         !best_.contains({*entry.score, offset});
}

bool CheckpointBacklog::begin_sending(std::int64_t offset) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(offset);
  if (entry == entries_.end() || is_surplus(offset, entry->second)) {
    return false;
  }
  entry->second.must_travel = true;
  return true;
}

void CheckpointBacklog::forget(std::int64_t offset) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(offset);
}

std::vector<std::string> CheckpointBacklog::take_surplus() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> paths;
  std::erase_if(entries_, [&](const auto& entry) {
    const bool goes = is_surplus(entry.first, entry.second);
    if (goes) {
      paths.push_back(entry.second.path);
    }
    return goes;
  });
  return paths;
}

bool CheckpointBacklog::is_empty() {
  const std::scoped_lock lock(mutex_);
  return entries_.empty();
}

}  // namespace jobq::workers
