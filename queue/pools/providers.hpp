#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/environment.hpp"
#include "queue/model/pool.hpp"
#include "queue/model/state.hpp"

namespace jobq {

enum class Provider : std::uint8_t { local, ssh, slurm, vast, runpod };

template <>
inline constexpr auto names_of<Provider> =
    std::to_array<std::string_view>({"local", "ssh", "slurm", "vast", "runpod"});

/// Throws UsageError if there is none of that name.
Provider provider_of(const PoolSpec& pool);

/// Its machines cost money, and belong to strangers.
bool is_rented(const PoolSpec& pool);

/// Its machines are there anyway: destroying one does not stop its worker, and one that does not
/// answer is worth trying again.
bool has_standing_hosts(const PoolSpec& pool);

/// It makes no machine, and only marks the workers that dial in.
bool is_dial_in(const PoolSpec& pool);

/// The variables that hold the clouds' account keys.
inline constexpr std::array account_key_variables{"VAST_API_KEY", "RUNPOD_API_KEY"};

/// Whoever rents machines is likely to have them set, and no task or worker may inherit them.
Environment without_account_keys(Environment environment);

/// "$0.35", "$12.00", "$0.004".
std::string format_dollars(double dollars);

}  // namespace jobq
