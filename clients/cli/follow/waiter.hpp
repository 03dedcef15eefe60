#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "clients/cli/follow/pacer.hpp"
#include "queue/store/read/watch.hpp"

namespace jobq::cli {

/// Notices that none of the watched tasks can move. It says so once, until their number changes.
class StandstillCheck {
 public:
  StandstillCheck(store::Store& store, store::Watch& watch);

  /// Cheap enough to call at any rate.
  void look(const std::function<void(const std::string&)>& tell);

 private:
  store::Store& store_;
  store::Watch& watch_;
  Pacer pacer_;
  std::int64_t told_at_size_ = 0;
};

/// Blocks until all the watched tasks have ended; false if `limit` passes first. Meanwhile it draws
/// progress on a terminal, and says once if none of them can move.
bool await_end(store::Store& store, store::Watch& watch, std::optional<Millis> limit);

}  // namespace jobq::cli
