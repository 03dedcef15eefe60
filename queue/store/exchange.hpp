#pragma once

#include <vector>

#include "queue/model/lease_watch.hpp"
#include "queue/store/records.hpp"
#include "queue/store/writer.hpp"
#include "queue/wire/messages.hpp"

namespace jobq {

/// The queue's side of its conversation with one worker.
class Exchange {
 public:
  explicit Exchange(Store& store) : store_(store) {}

  WorkerId join(const Hello& hello);

  /// One transaction: records what happened, and says what to start and stop. If it throws, or the
  /// reply is lost, send it all again: nothing is recorded twice, and the starts come again.
  Reply exchange(const Request& request);

 private:
  Reply transact(const Request& request);
  void give_up_silent(Writer& writer, std::vector<WorkerRecord>& others);

  Store& store_;
  LeaseWatch watch_;
};

}  // namespace jobq
