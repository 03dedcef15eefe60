#pragma once

#include <memory>

#include "provisioners/provisioner.hpp"
#include "queue/store/store.hpp"

namespace jobq::provisioners {

/// Only a provider that rents machines gets the account keys that are in `environment`.
ProvisionerContext make_context(const store::Store& store, const PoolSpec& pool,
                                Environment environment);

std::unique_ptr<Provisioner> make_provisioner(const ProvisionerContext& context);

/// For the MachineConnection of a machine that was made for `needs`. It holds no account key.
ProvisionerContext context_for_worker(ProvisionerContext context, const Needs& needs);

/// How many CPUs every machine of the pool is known to have.
int least_cpus(const PoolSpec& pool);

}  // namespace jobq::provisioners
