#include "workers/site.hpp"

#include <format>
#include <functional>
#include <utility>

#include <spdlog/spdlog.h>

#include "base/errors.hpp"
#include "base/plain_path.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "base/user_folders.hpp"

namespace jobq::workers {
namespace {

constexpr mode_t private_folder = 0700;

fs::path storage_root(const WorkerOptions& options, Link& link) {
  return path_for_text(options.storage.empty() ? link.storage_root()
                                               : fs::absolute(options.storage));
}

/// By the host's name, since many hosts may share one home folder.
fs::path own_folder(const WorkerOptions& options, const Environment& environment) {
  return options.folder.empty() ? state_folder(environment) / "jobq/hosts" / host_name()
                                : fs::absolute(options.folder);
}

/// Random, since hosts that were cloned have all else in common.
std::string name_home(const fs::path& spools) {
  std::error_code named_before;
  fs::create_symlink(random_name(), spools / "home", named_before);
  return fs::read_symlink(spools / "home");
}

/// `open_files_pipe` is called only when files have to travel, which may be much later.
Site remote_site(const WorkerOptions& options, std::string queue, std::shared_ptr<Link> link,
                 const fs::path& folder, const fs::path& spools_under,
                 const std::function<std::shared_ptr<Pipe>()>& open_files_pipe) {
  const fs::path root = storage_root(options, *link);
  storage::Storage storage(root, link->queue_id());
  const std::string copy = link->copy_name();
  const storage::Storage copies(path_for_text(folder / "files"),
                                link->queue_id() + (copy.empty() ? "" : "-" + copy));
  const auto make_mirror = [folder, copies, open_files_pipe] {
    create_folders_durably(folder / "files", private_folder);
    return std::make_unique<Mirror>(copies, open_files_pipe());
  };
  std::unique_ptr<Mirror> mirror;
  if (root.empty() || !storage.is_present()) {
    storage = copies;
    mirror = make_mirror();
    spdlog::log(options.storage.empty() ? spdlog::level::info : spdlog::level::warn,
                "the queue's storage is not {}, so files travel over the connection, by way of {}",
                options.storage.empty() ? "on this host" : "in " + quote(root.string()),
                quote(storage.folder().string()));
  }
  // Only a worker that looks for files in the same place can deliver what another has left.
  const fs::path spools =
      spools_under /
      std::format("{:016x}", protocol::Checksum().add(storage.folder().native()).result());
  create_folders_durably(spools, private_folder);
  auto data_copies = mirror ? std::make_unique<DataCopies>(*mirror)
                            : std::make_unique<DataCopies>(copies, make_mirror);
  return {.queue = std::move(queue),
          .link = std::move(link),
          .storage = storage,
          .spools = spools,
          .home = name_home(spools),
          .mirror = std::move(mirror),
          .data_copies = std::move(data_copies)};
}

}  // namespace

Site local_site(const WorkerOptions& options, const Environment& environment) {
  const storage::QueuePaths queue = storage::QueuePaths::choose(options.queue, environment);
  std::shared_ptr<Link> link = open_file_link(queue);
  const fs::path root = storage_root(options, *link);
  const storage::Storage storage(root, link->queue_id());
  if (storage.is_present()) {
    return {.queue = queue.database(), .link = link, .storage = storage, .spools = queue.spools()};
  }
  const std::string problem = "the queue's storage is not in " + quote(root.string()) +
                              "; mount it there, or say where it is with --storage";
  if (options.storage.empty()) {
    throw UserError(problem);  // Not misuse: a service should try again when the mount is up.
  }
  throw UsageError(problem);
}

Site dialled_site(const WorkerOptions& options, const protocol::QueueAddress& address,
                  const Environment& environment) {
  const auto dial = [address](protocol::Purpose purpose) {
    return std::make_shared<Pipe>(command_dialer(address.jq({"serve"})), purpose);
  };
  const std::shared_ptr<Pipe> exchanges = dial(protocol::Purpose::exchanges);
  protocol::Welcome welcome;
  try {
    welcome = exchanges->await_welcome(false);
  } catch (const UserError& error) {
    throw UserError("cannot reach the queue " + quote(address.text) + ": " + error.what());
  }
  const fs::path folder = own_folder(options, environment);
  return remote_site(options, address.text, open_pipe_link(exchanges, welcome), folder,
                     folder / "spool", [dial] { return dial(protocol::Purpose::files); });
}

Site attached_site(const WorkerOptions& options, const DetachedWorker& detached,
                   Detachment& detachment, const Environment& environment) {
  const auto listen = [&](protocol::Purpose purpose) {
    return std::make_shared<Pipe>(detached.listen(purpose), purpose);
  };
  // It stays open even if it is not used, so that whoever attached it sees no failure.
  std::shared_ptr<Pipe> files = listen(protocol::Purpose::files);
  const std::shared_ptr<Pipe> exchanges = listen(protocol::Purpose::exchanges);
  detachment.settle(detached.folder() / "log");
  const protocol::Welcome welcome = exchanges->await_welcome(true);
  return remote_site(options, "pool://" + welcome.pool, open_pipe_link(exchanges, welcome),
                     own_folder(options, environment), detached.folder() / "spool",
                     [pipe = std::move(files)]() mutable { return pipe; });
}

}  // namespace jobq::workers
