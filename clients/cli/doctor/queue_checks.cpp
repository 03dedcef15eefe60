#include <unistd.h>

#include <format>
#include <set>

#include "base/disk_space.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "clients/cli/doctor/checks.hpp"
#include "clients/cli/notify/trouble.hpp"
#include "clients/display/formats.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/notify/rules.hpp"
#include "queue/store/read/pools.hpp"
#include "queue/store/read/stored_files.hpp"
#include "queue/store/read/workers.hpp"
#include "queue/store/records.hpp"
#include "queue/store/store.hpp"
#include "queue/store/upkeep/audit.hpp"

namespace jobq::cli {
namespace {

using enum Severity;

constexpr const char* restore_advice =
    "stop the workers, and go back to your latest backup with 'jq restore --force FILE'";

Finding check_space(const std::string& check, const fs::path& folder) {
  const DiskSpace space = disk_space(folder);
  const std::string free = std::format("{} free in {}", format_size(space.free), folder.string());
  if (!space.is_low()) {
    return {check, ok, free};
  }
  return {check, problem,
          std::format("{}; workers take no task below {}", free, format_size(space.floor)),
          "see what takes it with 'jq du', and free some with 'jq prune --files'"};
}

Finding check_file_system(const fs::path& database) {
  if (is_network_file_system(database.parent_path())) {
    return {
        "file-system", warning,
        "the queue is on a network file system, so only the host that made it can open it",
        "keep the queue on a local disk, and share only its files with 'jq init --storage DIR'"};
  }
  return {"file-system", ok, "local"};
}

/// The queue holds submitters' environments.
Finding check_privacy(const fs::path& database) {
  const auto allows = [](const fs::path& path, fs::perms bits) {
    return (fs::status(path).permissions() & bits) != fs::perms::none;
  };
  if (allows(database, fs::perms::others_read) &&
      allows(database.parent_path(), fs::perms::others_exec)) {
    return {"privacy", warning,
            "other users can read the queue, and any secret in a task's environment",
            std::format("chmod o= {} and its -wal file", database.string())};
  }
  return {"privacy", ok, "other users cannot read the queue"};
}

Finding check_storage(store::Store& store) {
  const storage::Storage storage = store.storage();
  const std::string folder = storage.folder().string();
  if (!storage.is_present()) {
    return {"storage", problem, folder + " is missing, or has lost its marker file",
            "mount it, or say where it has moved with 'jq init --storage DIR'"};
  }
  if (::access(folder.c_str(), W_OK) != 0) {
    return {"storage", problem, folder + " cannot be written",
            "check its owner, and whether it is mounted read-only"};
  }
  return {"storage", ok, folder};
}

Finding check_files(store::Store& store) {
  const std::vector<store::RecordedPath> missing = store::find_missing_files(store);
  if (missing.empty()) {
    return {"files", ok, "every recorded checkpoint, output and upload is there"};
  }
  std::set<TaskId> tasks;
  for (const store::RecordedPath& each : missing) {
    tasks.insert(each.task);
  }
  return {"files", problem,
          std::format("the storage lacks {} of task {}, such as {}",
                      counted(std::ssize(missing), "recorded folder"),
                      display::describe_ids({tasks.begin(), tasks.end()}),
                      store.storage().resolve(missing.front().path).string()),
          "copy them back from a backup; or give up a task's files with 'jq prune --files ID', "
          "where --keep spares checkpoints, or a task without its upload with 'jq prune ID'"};
}

void check_workers(store::Store& store, Findings& findings) {
  int live = 0;
  for (const store::WorkerRecord& worker : store::present_workers(store.database())) {
    const std::string name = std::format("worker {} ({})", worker.id, worker.name);
    const Instant now = store.clock().now();
    const bool is_dead = is_known_dead(worker.process);
    if (is_dead && !worker.machine) {
      findings.push_back(
          {"workers", warning, name + " has died", "start a worker, which requeues its tasks"});
    } else if (is_dead || store::is_silent(worker, now)) {
      findings.push_back(
          {"workers", warning,
           name + " has been silent for " + format_duration(now - worker.seen_at),
           worker.machine ? "see 'jq pool list'"
                          : std::format("see whether process {} is stopped", worker.process.pid)});
    } else if (!worker.paused.empty()) {
      findings.push_back({"workers", warning, name + " takes no task: " + worker.paused,
                          "it goes on by itself once that is mended"});
    } else if (worker.state == WorkerState::live) {
      ++live;
    }
  }
  const std::int64_t ready =
      store::count_ready_tasks(store.database()) - store::count_ready_for_pools(store);
  if (live == 0 && ready > 0) {
    findings.push_back({"workers", warning, std::format("none takes tasks, with {} ready", ready),
                        "run 'jq-worker', or 'jq service install' to keep one running"});
  } else {
    findings.push_back({"workers", ok, std::format("{} taking tasks", live)});
  }
}

void check_notify_rules(store::Store& store, Findings& findings) {
  for (const store::ViewRow& rule : store::read_notify_rules(store)) {
    const std::optional<RuleTrouble> trouble = find_rule_trouble(rule, store.clock().now());
    findings.push_back(trouble ? Finding{"notify", warning, trouble->detail, trouble->next_step}
                               : Finding{"notify", ok,
                                         std::format("rule {} has delivered {}", rule.text("id"),
                                                     rule.text("delivered"))});
  }
}

void check_contents(store::Store& store, Findings& findings) {
  if (const auto damage = store::find_damage(store.database()); !damage.empty()) {
    findings.push_back({"integrity", problem, join(damage, "; "), restore_advice});
    return;
  }
  findings.push_back({"integrity", ok, "SQLite finds no damage"});
  const auto miscounts = store::find_miscounts(store.database());
  findings.push_back(
      miscounts.empty()
          ? Finding{"counters", ok, "they equal their recounts"}
          : Finding{"counters", problem, join(miscounts, "; "),
                    std::format("{}; unless the tables were edited by hand, report this as a bug",
                                restore_advice)});
  findings.push_back(check_storage(store));
  if (findings.back().severity == ok) {
    findings.push_back(check_space("storage-space", store.storage().folder()));
    findings.push_back(check_files(store));
  }
  check_workers(store, findings);
  check_pools(store, findings);
  check_notify_rules(store, findings);
}

}  // namespace

void check_queue(Context& context, Findings& findings) {
  const fs::path database = context.paths().database();
  try {
    if (!fs::exists(database)) {
      findings.push_back({"queue", warning, "there is no queue at " + database.string(),
                          "'jq enqueue' makes it; --queue or JQ_QUEUE names another"});
      return;
    }
    findings.push_back(check_space("queue-space", database.parent_path()));
    findings.push_back(check_file_system(database));
    findings.push_back(check_privacy(database));
    store::Store& store = context.store();
    findings.push_back({"queue", ok, database.string()});
    check_contents(store, findings);
  } catch (const std::exception& error) {
    findings.push_back(
        {"queue", problem, error.what(),
         std::format("if this is your queue and it is damaged, {}", restore_advice)});
  }
}

}  // namespace jobq::cli
