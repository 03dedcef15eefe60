#pragma once

#include "clients/web/pages/pages.hpp"
#include "queue/model/ids.hpp"
#include "queue/store/read/view_row.hpp"

namespace jobq::web {

/// The run that the address names with `attempt` and `rank`: by default the latest attempt's first.
/// Its attempt is 0 if the task has not started.
RunId chosen_run(const Visit& visit, const store::ViewRow& task);

/// Ranks are shown a page at a time. This is the first on the page of `rank`.
int first_rank_beside(int rank);

/// For ranks.html: where the ranks of that attempt run, and what they use.
Data ranks_of(const Visit& visit, const RunId& chosen);

/// A few around the chosen one, the newest first.
List attempts_of(const Visit& visit, const RunId& chosen, int latest);

}  // namespace jobq::web
