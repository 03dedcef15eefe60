#pragma once

#include <string>

#include "tests/support/fake_keepers.hpp"
#include "tests/unit/simulation/stage.hpp"

namespace jobq::simulation {

/// What a keeper has started. It reports at random, by the task protocol, and writes real files.
class FakeProgram {
 public:
  FakeProgram(Stage& stage, FakeKeepers& keepers, const RunId& id)
      : stage_(stage), keepers_(keepers), id_(id), record_(stage.runs.record_of(id)) {}

  /// One thing happens, which may be its end.
  void advance();

 private:
  [[nodiscard]] const workers::RunOrder& order() const { return keepers_.running.at(id_); }
  [[nodiscard]] bool has_ranks() const { return record_.start.needs.ranks > 0; }

  /// The `metrics` member of an event, with a value that no other has.
  std::string new_mark();
  void emit(const std::string& members);
  void write_own_file(const fs::path& folder) const;
  void save_checkpoint();
  void set_idle(bool is_idle);
  void fail();
  void succeed();
  void end(Outcome outcome, workers::Exit exit);

  Stage& stage_;
  FakeKeepers& keepers_;
  RunId id_;
  RunRecord& record_;
  int checkpoints_ = 0;
  bool is_idle_ = false;
};

}  // namespace jobq::simulation
