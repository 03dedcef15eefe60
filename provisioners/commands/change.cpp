#include <algorithm>
#include <format>

#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "provisioners/commands/commands.hpp"
#include "provisioners/commands/scratch_folder.hpp"
#include "provisioners/options/options.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/pools/machines.hpp"

namespace jobq::provisioners {
namespace {

void remind_of_reconciler(const store::Store& store, std::string_view consequence) {
  if (!storage::is_reconciler_running(store.paths())) {
    note(std::format("{} once 'jq pool run' is running", consequence));
  }
}

/// Without the values, as a set-up command may hold a token.
std::string name_changes(const Arguments& changes) {
  std::vector<std::string> names;
  for (const auto& [name, value] : changes.options) {
    const std::string option = "--" + (name == "unset" ? value.substr(0, value.find('=')) : name);
    if (name != "queue" && std::ranges::count(names, option) == 0) {
      names.push_back(option);
    }
  }
  return join(names, ", ");
}

int rehearse(const Invocation& call, const PoolSpec& spec) {
  const ScratchFolder scratch;
  store::Store store(fs::exists(call.paths().database())
                         ? call.paths()
                         : storage::QueuePaths(scratch.path() / "queue.db"));
  const store::PoolRecord pool{.spec = spec,
                               .after_machine = std::numeric_limits<MachineId>::max()};
  return show_dry_run(store, pool, call.environment, true) ? 0 : 1;
}

}  // namespace

int add_command(const Invocation& call) {
  const PoolWords words = change_pool_words({}, call.arguments);
  const PoolSpec spec = read_checked_pool(call.pool(), words);
  if (call.arguments.has("dry-run")) {
    return rehearse(call, spec);
  }
  store::Store store(call.paths());
  if (!store::add_pool(store, spec, words)) {
    note(std::format("pool {} is there already, with these options", spec.name));
  } else if (is_dial_in(spec)) {
    note(
        std::format("added pool {0}; it has no --host, so start its workers yourself, with "
                    "'jq-worker --pool {0} --queue ssh://...'",
                    spec.name));
  } else {
    note(spec.name == default_pool
             ? "added pool default, for the tasks that name no pool"
             : std::format("added pool {0}, for the tasks enqueued with --pool {0}", spec.name));
    remind_of_reconciler(store, "it gets machines");
  }
  return 0;
}

int set_command(const Invocation& call) {
  if (std::ssize(call.arguments.options) == (call.arguments.has("queue") ? 1 : 0)) {
    throw UsageError("nothing to change; give an option, such as --max 4");
  }
  store::Store store(call.paths());
  store::change_pool(
      store, call.pool(), name_changes(call.arguments), [&](const store::PoolRecord& before) {
        if (call.arguments.value("provider").value_or(before.spec.provider) !=
            before.spec.provider) {
          throw UsageError("a pool keeps its provider; add another pool, or remove this one first");
        }
        PoolWords words = change_pool_words(before.words, call.arguments);
        read_checked_pool(call.pool(), words);
        return words;
      });
  const store::PoolRecord pool = store::require_pool(store.database(), call.pool());
  note("changed pool " + call.pool());
  for (const store::MachineRecord& machine : store::read_machines(store.database(), call.pool())) {
    if (machine.outdated && machine.holds_work()) {
      note(store::describe(machine) +
           " was set up the old way; it finishes its tasks, and takes no more");
    }
  }
  if (pool.state == store::PoolState::paused) {
    note(std::format("it is still paused; 'jq pool resume {}' lets it go on", call.pool()));
  }
  return 0;
}

int pause_command(const Invocation& call) {
  store::Store store(call.paths());
  store::pause_pool(store, call.pool(), call.arguments.has("now"));
  note(std::format("paused pool {0}; 'jq pool resume {0}' takes that back", call.pool()));
  if (!store::read_machines(store.database(), call.pool()).empty()) {
    remind_of_reconciler(store, "its machines go only");
  }
  return 0;
}

int resume_command(const Invocation& call) {
  store::Store store(call.paths());
  store::resume_pool(store, call.pool());
  note("resumed pool " + call.pool());
  remind_of_reconciler(store, "it gets machines");
  return 0;
}

}  // namespace jobq::provisioners
