#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "queue/protocol/conversation.hpp"
#include "workers/link/dialer.hpp"

// A worker that a pool has started cannot dial the queue. It lives in a folder, outlasts any
// connection, and is handed its pipes by `jq-worker --attach`.

namespace jobq::workers {

/// The exit status of `--attach` when no worker lives in the folder.
inline constexpr int nobody_listens = 3;

/// A worker's hold on its folder.
class DetachedWorker {
 public:
  /// Null if another worker lives there.
  static std::unique_ptr<DetachedWorker> occupy(const fs::path& folder);

  [[nodiscard]] const fs::path& folder() const { return folder_; }

  /// Listens from now on.
  [[nodiscard]] std::unique_ptr<Dialer> listen(protocol::Purpose purpose) const;

 private:
  DetachedWorker(fs::path folder, File lock) : folder_(std::move(folder)), lock_(std::move(lock)) {}

  fs::path folder_;
  File lock_;
};

/// Hands this process's stdin and stdout to the worker in `folder`, and waits until it lets go of
/// them. False if there is no worker.
bool attach(const fs::path& folder, protocol::Purpose purpose);

/// Asks the worker in `folder`, if there is one, to stop, and waits until it has. Asking again does
/// not hurry it.
void stop_detached(const fs::path& folder);

}  // namespace jobq::workers
