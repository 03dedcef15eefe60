#include "queue/store/upkeep/backup.hpp"

#include <format>

#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::cli {
namespace {

int backup(const Arguments& arguments, Context& context) {
  const std::string& file = arguments.operands[0];
  if (file.empty() || file == "-") {
    throw UsageError("a backup goes to a file; name one");
  }
  // Opening it would make an empty queue, whose backup might replace a good one.
  if (const fs::path queue = context.paths().database(); !fs::exists(queue)) {
    throw UserError("there is no queue at " + quote(queue.string()) +
                    "; name it with --queue or JQ_QUEUE");
  }
  store::Store& store = context.store();
  const std::int64_t tasks = store::back_up(store, file, arguments.has("force"));
  note(std::format("backed up {} to {}", counted(tasks, "task"), file));
  note("checkpoints, outputs and logs are not in it; to keep them, now copy " +
       store.storage().folder().string());
  return 0;
}

}  // namespace

Command backup_command() {
  return {
      .syntax = {.name = "backup",
                 .summary = "write the queue's database to a file, while workers go on",
                 .details = "It holds tasks, results, metrics, events and pools as they are at one "
                            "moment, and the environments that tasks were enqueued with, so keep "
                            "it private.\n"
                            "It does not hold the storage: checkpoints, outputs, logs and uploads. "
                            "'jq init' prints where that is; copy it after the backup.",
                 .operands = {.usage = "FILE", .least = 1, .most = 1},
                 .options = {{"force", "", "replace FILE if it is an earlier backup"}},
                 .examples = {{"jq backup /mnt/safe/queue-$(date +%F).db", ""}}},
      .run = backup};
}

}  // namespace jobq::cli
