#pragma once

#include <memory>
#include <string>

#include "queue/protocol/queue_address.hpp"
#include "workers/data/data_copies.hpp"
#include "workers/detached/detached_worker.hpp"
#include "workers/detached/detachment.hpp"
#include "workers/link/link.hpp"
#include "workers/mirror/mirror.hpp"
#include "workers/options.hpp"

namespace jobq::workers {

/// How a worker reaches its queue and its files, and where it keeps its own.
struct Site {
  /// For the log, and for its tasks' JQ_QUEUE.
  std::string queue;
  std::shared_ptr<Link> link;
  /// Where its runs' files are: the queue's storage, or the mirror.
  storage::Storage storage;
  /// Holds its spool and those of its neighbours.
  fs::path spools;
  /// See Hello::home.
  std::string home;
  std::unique_ptr<Mirror> mirror;
  /// Unless this is the queue's host.
  std::unique_ptr<DataCopies> data_copies;
};

/// On the queue's host. Throws BusyError while the queue is locked.
Site local_site(const WorkerOptions& options, const Environment& environment);

/// Dials the queue's host. Throws UserError if that fails.
Site dialled_site(const WorkerOptions& options, const protocol::QueueAddress& address,
                  const Environment& environment);

/// Listens, settles `detachment`, and waits until a pool attaches.
Site attached_site(const WorkerOptions& options, const DetachedWorker& detached,
                   Detachment& detachment, const Environment& environment);

}  // namespace jobq::workers
