#pragma once

#include <thread>

#include "base/flag.hpp"
#include "queue/store/runs/admission.hpp"
#include "queue/store/runs/exchange.hpp"

namespace jobq::serve {

/// Makes a remote worker's calls on the queue, and does the chores that a worker on the queue's
/// host does itself.
class ExchangeHandler {
 public:
  /// See store::mark_as_outdated.
  ExchangeHandler(store::Store& store, const store::Admission& admission, bool is_outdated);

  protocol::Message answer(protocol::Message message);

 private:
  protocol::Reply exchange(protocol::Request request);
  void empty_trash_when_asked(const std::stop_token& stop) const;

  store::Store& store_;
  const store::Admission& admission_;
  bool is_outdated_;
  store::Exchange exchange_;
  Flag has_trash_;
  std::jthread janitor_;
};

}  // namespace jobq::serve
