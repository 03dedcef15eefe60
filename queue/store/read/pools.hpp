#pragma once

#include <optional>
#include <string>
#include <vector>

#include "queue/model/resources.hpp"
#include "queue/store/read/explain.hpp"
#include "queue/store/read/view_row.hpp"

namespace jobq::store {

std::vector<ViewRow> read_pool_rows(Store& store);
std::vector<ViewRow> read_machine_rows(Store& store, const std::string& pool, bool with_past);

/// Those that exist, and then the newest of the destroyed.
std::vector<ViewRow> recent_machines(Store& store, int most_destroyed);

/// Of the pools that make machines.
std::int64_t count_ready_for_pools(Store& store);

/// What its pool is doing for a task that no worker has room for. Nullopt if no pool makes machines
/// for it.
std::optional<Reason> explain_pool(Store& store, const Needs& needs);

/// `reasons` tell of the workers that there are. This adds what the pool does about more.
std::vector<Reason> with_pool_in_view(Store& store, const Needs& needs,
                                      std::vector<Reason> reasons);

/// To end a message about a task that no pool is for, as when `--pool` was forgotten or mistyped.
/// Empty if no pool makes machines.
std::string hint_at_pools(Store& store, const Needs& needs);

Reason reconciler_is_missing(const std::string& pool);

}  // namespace jobq::store
