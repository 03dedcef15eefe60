#pragma once

#include <string>

#include "clients/web/guard.hpp"
#include "clients/web/http.hpp"
#include "queue/storage/queue_paths.hpp"

namespace jobq::web {

/// Any thread may call it. It opens the queue for itself, and has closed it before a byte is sent,
/// so no browser can keep the WAL from shrinking.
HttpResponse answer(const storage::QueuePaths& paths, const Guard& guard,
                    const HttpRequest& request);

}  // namespace jobq::web
