#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "clients/cli/context.hpp"
#include "queue/model/state.hpp"
#include "queue/protocol/queue_address.hpp"

namespace jobq::cli {

/// Only a problem stops work or puts it at risk.
enum class Severity : std::uint8_t { ok, warning, problem };

constexpr auto enumerator_names(Severity) {
  return std::to_array<std::string_view>({"ok", "warning", "problem"});
}

struct Finding {
  std::string check;
  Severity severity = Severity::ok;
  std::string detail;
  /// Empty when all is well.
  std::string next_step;
};

using Findings = std::vector<Finding>;

// Each adds at least one finding. What goes wrong becomes a finding too, so the rest still run.

/// The database, its disk, its storage and its workers. A queue that does not exist is not made.
void check_queue(Context& context, Findings& findings);

/// The connection, and what the queue's host finds of the queue and of its SQLite.
void check_address(const protocol::QueueAddress& address, const Context& context,
                   Findings& findings);

void check_sqlite(Findings& findings);

/// What a worker started here would find.
void check_host(Findings& findings);

void check_path(const Environment& environment, Findings& findings);

/// Part of `check_queue`. It finds nothing in a queue without pools.
void check_pools(store::Store& store, Findings& findings);

}  // namespace jobq::cli
