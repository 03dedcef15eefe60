#pragma once

#include <string>
#include <vector>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"
#include "queue/model/pool.hpp"

// A pool is kept as the options that it was given, so that one table reads, changes and shows it.

namespace jobq {

/// Each is `--name=value`, or `--name` for a flag.
using PoolWords = std::vector<std::string>;

/// For `jq pool add` and `jq pool set`.
Options pool_options();

/// `words` with each `--unset` of `arguments` taken out, and then its pool options put in.
PoolWords change_pool_words(PoolWords words, const Arguments& arguments);

/// With the provider's defaults. Throws UsageError for a bad value, and for an option that the
/// provider would ignore.
PoolSpec read_pool_spec(const std::string& name, const PoolWords& words);

}  // namespace jobq
