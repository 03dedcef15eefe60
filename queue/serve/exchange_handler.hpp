#pragma once

#include <thread>

#include "base/flag.hpp"
#include "queue/store/runs/admission.hpp"
#include "queue/store/runs/exchange.hpp"

namespace jobq {

/// Makes a remote worker's calls on the queue, and does the chores that a worker on the queue's
/// host does itself.
class ExchangeHandler {
 public:
  ExchangeHandler(Store& store, const Admission& admission);

  Message answer(Message message);

 private:
  Reply exchange(Request request);
  void empty_trash_when_asked(const std::stop_token& stop) const;

  Store& store_;
  const Admission& admission_;
  Exchange exchange_;
  Flag has_trash_;
  std::jthread janitor_;
};

}  // namespace jobq
