#pragma once

#include <fcntl.h>

#include <functional>
#include <map>
#include <string>

#include "workers/event_loop.hpp"
#include "workers/run/keepers.hpp"

namespace jobq {

/// Keepers that start no process. The test says what each task does, and the worker hears of it
/// when its loop next turns.
class FakeKeepers final : public workers::Keepers {
 public:
  explicit FakeKeepers(workers::EventLoop& loop) : loop_(loop) {}

  void run(const RunId& run, const workers::RunOrder& order) override {
    before_start(run);
    fs::create_directories(order.output);
    running[run] = order;
    loop_.post([this, run] { listener().started(run, {.pid = no_such_pid}); });
  }

  void stop(const RunId& run, const workers::StopOrder& order) override { stops[run] = order; }
  void add_to_log(const RunId& /*run*/, const workers::LogNote& /*note*/) override {}
  void pause(const RunId& /*run*/, workers::PauseOrder /*order*/) override {}

  void emit(const RunId& run, const std::string& line) const {
    File::open(running.at(run).events, O_WRONLY | O_APPEND | O_CREAT).write(line + "\n");
  }

  void report_idleness(const RunId& run, workers::Idleness idleness) {
    loop_.post([this, run, idleness] { listener().idleness_changed(run, idleness); });
  }

  void end(const RunId& run, const workers::Exit& exit) {
    write_file(running.extract(run).mapped().exit_record, workers::encode(exit));
    loop_.post([this, run, exit] { listener().ended(run, exit); });
  }

  void kill_keeper(const RunId& run) {
    running.erase(run);
    loop_.post([this, run] { listener().keeper_died(run, no_such_pid); });
  }

  /// It may throw, as `run` may.
  std::function<void(const RunId&)> before_start = [](const RunId&) {};
  std::map<RunId, workers::RunOrder> running;
  /// The last for each run.
  std::map<RunId, workers::StopOrder> stops;

 private:
  /// Above the kernel's limit, so that the worker finds nothing to measure or to kill.
  static constexpr int no_such_pid = 1 << 30;

  workers::EventLoop& loop_;
};

}  // namespace jobq
