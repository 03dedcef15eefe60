#pragma once

#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "workers/data/data_copies.hpp"
#include "workers/data/run_data.hpp"
#include "workers/event_loop.hpp"
#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// Gets one run's data sets onto a host that is not the queue's, on a thread of its own, and keeps
/// trying for as long as it takes. The copies stay as they are while this lives.
class DataFetch {
 public:
  /// They come on the loop's thread, and `fetched` is the last.
  struct Callbacks {
    std::function<void(const std::string&)> progressed;
    /// With an Exit if the run cannot start.
    std::function<void(DataPlaces, std::optional<Exit>)> fetched;
  };

  DataFetch(EventLoop& loop, DataCopies& copies, const protocol::Start& start, Callbacks callbacks);
  DataFetch(const DataFetch&) = delete;
  DataFetch& operator=(const DataFetch&) = delete;
  ~DataFetch();

  /// `fetched` follows soon, if it is yet to come.
  void stop() { thread_.request_stop(); }

 private:
  std::optional<Exit> persist(const std::string& source, const std::stop_token& stop);
  void place(const std::string& source, const std::stop_token& stop);
  void show(const std::string& source, const std::string& news);

  EventLoop& loop_;
  DataCopies& copies_;
  RunId run_;
  Callbacks callbacks_;
  DataPlaces places_;
  std::optional<PathLocks> locks_;
  std::vector<fs::path> used_;
  std::string last_shown_;
  std::jthread thread_;
};

}  // namespace jobq::workers
