#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"
#include "queue/model/pool.hpp"

namespace jobq::provisioners {

/// Its place in providers/table.hpp. Throws UsageError if there is none of that name.
std::size_t provider_index(std::string_view name);

/// For `jq pool add` and `jq pool set`.
Options pool_options();

/// `words` with each `--unset` of `arguments` taken out, and then its pool options put in.
PoolWords change_pool_words(PoolWords words, const Arguments& arguments);

/// Throws UsageError for a bad value, for an option that the provider would ignore, and for a pool
/// that could not work as it is written.
PoolSpec read_checked_pool(const std::string& name, const PoolWords& words);

}  // namespace jobq::provisioners
