#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "queue/protocol/messages.hpp"
#include "workers/event_loop.hpp"
#include "workers/link/child_process.hpp"
#include "workers/probe/live_run.hpp"

namespace jobq::workers {

/// Answers the queue's probes, each with a `jq-probe` of its own, so that whatever goes wrong while
/// reading another process can neither stall nor crash the worker.
class Probes {
 public:
  /// `on_news` is called when there is an answer.
  Probes(EventLoop& loop, std::function<void()> on_news)
      : loop_(loop), on_news_(std::move(on_news)) {}

  /// Does nothing for one that is under way or answered, or while too many are: it will come again.
  void start(const protocol::Probe& probe, const std::vector<LiveRun>& runs);

  /// The oldest that the queue has not acknowledged, as one is enough for a message.
  [[nodiscard]] std::vector<protocol::ProbeAnswer> answers();
  /// Of the last `answers`.
  void acknowledge();

  [[nodiscard]] bool is_busy() const { return !running_.empty() || !answers_.empty(); }

 private:
  struct Running {
    File output;
    std::shared_ptr<ChildProcess> process;
    EventLoop::Subscription ended;
    EventLoop::Subscription overdue;
  };

  void finish(ProbeId id);
  void answer(protocol::ProbeAnswer answer);

  EventLoop& loop_;
  std::function<void()> on_news_;
  std::map<ProbeId, Running> running_;
  std::vector<protocol::ProbeAnswer> answers_;
  bool has_sent_one_ = false;
};

}  // namespace jobq::workers
