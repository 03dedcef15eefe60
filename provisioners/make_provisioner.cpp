#include "provisioners/make_provisioner.hpp"

#include <algorithm>
#include <utility>

#include "provisioners/options/options.hpp"
#include "provisioners/providers/table.hpp"
#include "queue/model/account_keys.hpp"
#include "queue/storage/pool_files.hpp"
#include "workers/host/machine.hpp"

namespace jobq::provisioners {

ProvisionerContext make_context(const store::Store& store, const PoolSpec& pool,
                                Environment environment) {
  ProvisionerContext context{.pool = pool,
                             .queue_id = store.id(),
                             .folder = storage::pool_folder(store.paths(), pool.name),
                             .environment = pool.is_rented
                                                ? std::move(environment)
                                                : without_account_keys(std::move(environment))};
  if (is_local(pool) && pool.worker.folder.empty()) {
    context.pool.worker.folder = context.folder;
  }
  return context;
}

std::unique_ptr<Provisioner> make_provisioner(const ProvisionerContext& context) {
  return providers.at(provider_index(context.pool.provider)).make(context);
}

ProvisionerContext context_for_worker(ProvisionerContext context, const Needs& needs) {
  context.environment = without_account_keys(std::move(context.environment));
  // Local workers split the host between them, but one that is made for a large task can hold it.
  if (PoolSpec& pool = context.pool; is_local(pool)) {
    const std::int64_t memory = workers::usable_memory();
    pool.worker.cpus = pool.worker.cpus.value_or(
        std::max(least_cpus(pool), std::min(needs.cpus, workers::usable_cpus())));
    pool.worker.memory =
        pool.worker.memory.value_or(std::clamp(needs.memory, memory / pool.scaling.max, memory));
  }
  return context;
}

int least_cpus(const PoolSpec& pool) {
  static const int on_this_host = workers::usable_cpus();
  return is_local(pool) ? std::max(on_this_host / pool.scaling.max, 1) : 1;
}

}  // namespace jobq::provisioners
