#pragma once

#include <string>
#include <utility>

#include "clients/web/guard.hpp"
#include "clients/web/http.hpp"
#include "queue/storage/queue_paths.hpp"

namespace jobq::web {

/// Answers requests about one queue, on any thread. Each opens the queue for itself, and has closed
/// it before a byte is sent, so no browser can keep the WAL from shrinking.
class Site {
 public:
  /// `guard` must outlive it.
  Site(QueuePaths paths, const Guard& guard) : paths_(std::move(paths)), guard_(guard) {}

  [[nodiscard]] HttpResponse answer(const HttpRequest& request) const;

 private:
  [[nodiscard]] HttpResponse route(const HttpRequest& request) const;

  QueuePaths paths_;
  const Guard& guard_;
};

}  // namespace jobq::web
