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
  ExchangeReferee(store::Store& store, Referee& referee, RunReferee& runs)
      : store_(store), db_(store.database()), referee_(referee), runs_(runs) {}

  WorkerId join(store::Exchange& exchange, const protocol::Hello& hello,
                std::optional<MachineId> machine);

  /// Nullopt if the database failed; see Referee::attempt.
  std::optional<protocol::Reply> exchange(store::Exchange& exchange,
                                          const protocol::Request& request, int fail_at);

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
  void excuse_joined_parts(const protocol::Request& request);
  void note_spawns(const protocol::Request& request);
  void check_recorded(const protocol::RunReport& report);
  void check_runs(const protocol::Request& request, const protocol::Reply& reply,
                  const std::set<RunId>& were_open);
  static void check_orders(const protocol::Request& request, const protocol::Reply& reply);
  void check_starts(const protocol::Reply& reply);

  store::Store& store_;
  store::Database& db_;
  Referee& referee_;
  RunReferee& runs_;
  std::map<WorkerId, Caller> callers_;
};

}  // namespace jobq::simulation
