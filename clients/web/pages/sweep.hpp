#pragma once

#include "clients/web/pages/pages.hpp"
#include "queue/store/read/view_row.hpp"

namespace jobq::web {

/// For sweep.html. Its figures fetch the trials by themselves.
Data sweep_overview(const Visit& visit, const store::ViewRow& sweep);

}  // namespace jobq::web
