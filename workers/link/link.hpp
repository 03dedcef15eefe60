#pragma once

#include <memory>
#include <optional>
#include <string>

#include "queue/protocol/messages.hpp"
#include "queue/storage/queue_paths.hpp"

namespace jobq::protocol {
struct Welcome;
}  // namespace jobq::protocol

namespace jobq::workers {

/// A worker's way to its queue. Calls block, and are for one thread at a time.
class Link {
 public:
  virtual ~Link() = default;

  /// For slow work beside the exchanges. This call alone may come from any thread.
  [[nodiscard]] virtual std::unique_ptr<Link> open_another() const = 0;

  [[nodiscard]] virtual std::string queue_id() = 0;
  /// See Store::copy_name.
  [[nodiscard]] virtual std::string copy_name() = 0;
  /// As the queue's host sees it.
  [[nodiscard]] virtual fs::path storage_root() = 0;

  /// After a BusyError, call it again.
  virtual WorkerId join(const protocol::Hello& hello) = 0;

  /// After an exception, send everything in the request again.
  virtual protocol::Reply exchange(const protocol::Request& request) = 0;

  /// See Reply::has_trash.
  virtual void empty_trash() = 0;

  /// A descriptor that is readable, until `clear_bell`, when there may be something to start or
  /// stop; nullopt if the system has none to spare. These two are for the main thread.
  virtual std::optional<int> bell() = 0;
  virtual void clear_bell() = 0;

  /// Ends a call that is waiting for another host, and all later ones. From any thread.
  virtual void hang_up() {}
};

/// To a queue on this host, through its file. This and every call throw BusyError when the queue
/// has been locked for a second.
std::unique_ptr<Link> open_file_link(const storage::QueuePaths& queue);

class Pipe;

/// To a queue on any host, through `jq serve`.
std::unique_ptr<Link> open_pipe_link(std::shared_ptr<Pipe> pipe, const protocol::Welcome& welcome);

}  // namespace jobq::workers
