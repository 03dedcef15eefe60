#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "queue/store/runs/exchange.hpp"
#include "tests/unit/simulation/run_referee.hpp"

namespace jobq::simulation {

/// Makes exchanges, and judges each by its request, its reply and what it wrote.
class ExchangeReferee {
 public:
  ExchangeReferee(Store& store, Referee& referee, RunReferee& runs)
      : store_(store), db_(store.database()), referee_(referee), runs_(runs) {}

  WorkerId join(Exchange& exchange, const Hello& hello, std::optional<MachineId> machine);

  /// Nullopt if the database failed; see Referee::attempt.
  std::optional<Reply> exchange(Exchange& exchange, const Request& request, int fail_at);

  /// A worker that lives is given up only after a whole lease of silence.
  void check_leases();

 private:
  struct Caller {
    Millis lease;
    Millis heard_at;
    std::int64_t sequence = 0;
    bool has_left = false;
    /// Another has spoken for it.
    bool has_died = false;
  };

  bool is_open(WorkerId worker, const RunId& run);
  void note_spawns(const Request& request);
  void check_recorded(const RunReport& report);
  void check_runs(const Request& request, const Reply& reply, const std::set<RunId>& were_open);
  static void check_orders(const Request& request, const Reply& reply);
  void check_starts(const Reply& reply);

  Store& store_;
  Database& db_;
  Referee& referee_;
  RunReferee& runs_;
  std::map<WorkerId, Caller> callers_;
};

}  // namespace jobq::simulation
