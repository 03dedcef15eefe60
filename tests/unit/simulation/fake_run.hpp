#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/unit/simulation/stage.hpp"

namespace jobq::simulation {

/// A run as its worker holds it. Its program reports at random, and writes real files.
class FakeRun {
 public:
  enum class Phase : std::uint8_t { fetching, awaiting_launch, running, over };

  FakeRun(Stage& stage, Start start);

  [[nodiscard]] const Start& start() const { return start_; }
  [[nodiscard]] Phase phase() const { return phase_; }

  void execute();
  void stop(Outcome reason, bool at_once);

  /// One thing happens.
  void advance();

  /// For a request, whose reply then acknowledges just that. True if nothing is left to say.
  RunReport report();
  bool acknowledge();

  /// What its spool holds once its worker has died: all its events, and how it ended.
  [[nodiscard]] RunReport remains() const;

 private:
  void emit(decltype(TaskEvent::what) what);
  void save_checkpoint();
  void write_own_file(const std::string& folder);
  void run_program();
  void finish();
  void end(RunEnd end);

  Stage& stage_;
  Start start_;
  Phase phase_ = Phase::fetching;
  RunReport report_;
  std::optional<Outcome> stop_reason_;
  bool is_killed_ = false;
  int parts_ = 0;

  std::vector<TaskEvent> events_;
  std::size_t events_sent_ = 0;
  std::size_t events_acknowledged_ = 0;
  bool is_end_sent_ = false;
};

}  // namespace jobq::simulation
