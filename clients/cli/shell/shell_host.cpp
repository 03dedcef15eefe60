#include "clients/cli/shell/shell_host.hpp"

#include <algorithm>
#include <format>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "clients/cli/shell/shell_task.hpp"
#include "clients/display/worker_host.hpp"
#include "queue/protocol/pool_hosts.hpp"
#include "queue/store/pools/pools.hpp"
#include "queue/store/read/workers.hpp"

namespace jobq::cli {
namespace {

constexpr std::string_view where_shells_run =
    "'jq shell' works on the queue's host, and on the hosts of a pool that was added with "
    "--provider ssh --host HOST";

}  // namespace

void require_reachable_pool(store::Store& store, Needs needs) {
  needs.pool = needs.pool.empty() ? default_pool : needs.pool;
  const std::optional<store::PoolRecord> pool = store::find_pool(store.database(), needs.pool);
  if (pool && !is_dial_in(pool->spec)) {
    if (is_local(pool->spec) || has_standing_hosts(pool->spec)) {
      return;
    }
    throw UsageError(std::format("pool {} gets its machines from {}, and cannot offer a shell; {}",
                                 needs.pool, pool->spec.provider, where_shells_run));
  }
  std::vector<store::WorkerRecord> fitting = store::running_workers(store);
  std::erase_if(fitting, [&](const store::WorkerRecord& worker) {
    return !could_ever_fit(needs, worker.capacity);
  });
  if ((pool || !fitting.empty()) && std::ranges::none_of(fitting, display::is_on_this_host)) {
    throw UsageError(
        std::format("the workers of pool {} dial in, so the queue has no way to their hosts; {}",
                    needs.pool, where_shells_run));
  }
}

std::vector<std::string> attach_command(store::Store& store, const store::WorkerRecord& worker,
                                        const std::string& socket) {
  const std::optional<store::PoolRecord> pool =
      store::find_pool(store.database(), worker.capacity.pool);
  if (const auto login = display::pool_login(store, worker); login && pool && worker.machine) {
    // The host may have no jobq but the one that the pool has put beside its worker.
    std::vector<std::string> command = protocol::remote_shell(*login);
    command.push_back(protocol::login_line(
        std::format(R"(worker=$(readlink -f {}/jq-worker) && exec "${{worker%/*}}/jobq" {} {})",
                    protocol::machine_folder(pool->spec, store.id(), *worker.machine),
                    attach_shell_word, socket)));
    return command;
  }
  if (!display::is_on_this_host(worker)) {
    throw UserError(std::format(
        "the shell went to {}, whose worker dials in; {}; choose a worker with --pool or --label",
        quote(worker.host), where_shells_run));
  }
  return {bin_folder() / "jobq", std::string(attach_shell_word), socket};
}

}  // namespace jobq::cli
