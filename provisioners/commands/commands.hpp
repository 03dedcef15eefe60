#pragma once

#include <string>
#include <vector>

#include "base/command_line/arguments.hpp"
#include "base/environment.hpp"
#include "queue/store/pools/pools.hpp"

// The subcommands of jq-pool. options/syntax.cpp says what each takes.

namespace jobq::provisioners {

struct Invocation {
  Arguments arguments;
  Environment environment;

  [[nodiscard]] storage::QueuePaths paths() const {
    return storage::QueuePaths::choose(arguments.text("queue"), environment);
  }
  [[nodiscard]] const std::string& pool() const { return arguments.operands.at(0); }
};

int add_command(const Invocation& call);
int set_command(const Invocation& call);
int pause_command(const Invocation& call);
int resume_command(const Invocation& call);
int list_command(const Invocation& call);
int run_pools_command(const Invocation& call);
int remove_command(const Invocation& call);

/// Prints what would be made now, and at what price; false if the provider has nothing to offer.
/// With `at_least_one`, a pool that nothing waits for shows a machine all the same.
bool show_dry_run(store::Store& store, const store::PoolRecord& pool,
                  const Environment& environment, bool at_least_one);

/// A line for each pool with machines that cost money.
std::vector<std::string> describe_running_costs(store::Database& db);

}  // namespace jobq::provisioners
