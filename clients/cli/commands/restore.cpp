#include "queue/store/upkeep/restore.hpp"

#include <format>

#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "clients/cli/command_table.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::cli {
namespace {

void tell(const store::Restored& restored, const storage::QueuePaths& queue) {
  note(std::format("restored {} to {}; the next gets the id {}", counted(restored.tasks, "task"),
                   queue.database().string(), restored.next_id));
  if (!restored.replaced.empty()) {
    note("the queue that was there is kept as " + restored.replaced.string());
  }
  if (restored.interrupted > 0) {
    note(std::format("{} that had been running went back to the queue",
                     counted(restored.interrupted, "task")));
  }
  if (restored.missing_checkpoints + restored.missing_outputs > 0) {
    warn(std::format("the storage lacks {} and {}; 'jq events --kind restored' names their tasks",
                     counted(restored.missing_checkpoints, "checkpoint"),
                     counted(restored.missing_outputs, "output folder")));
  }
  for (const std::string& pool : restored.paused_pools) {
    warn(std::format(
        "pool {0} is paused, and any machines that it has are left as they are; once the original "
        "queue is out of use, 'jq pool resume {0}' takes them over",
        pool));
  }
  for (const std::int64_t rule : restored.paused_notify_rules) {
    warn(std::format("notify rule {0} is paused; 'jq notify resume {0}' lets it go on", rule));
  }
}

int restore_queue(const Arguments& arguments, Context& context) {
  if (arguments.operands[0].empty()) {
    throw UsageError("the name of the backup is empty; name a file that 'jq backup' wrote");
  }
  const storage::QueuePaths queue = context.paths();
  tell(store::restore(queue, arguments.operands[0],
                      {.replace = arguments.has("force"),
                       .storage_root = arguments.text("storage"),
                       .without_storage = arguments.has("without-storage")}),
       queue);
  return 0;
}

}  // namespace

Command restore_command() {
  return {
      .syntax = {.name = "restore",
                 .summary = "make the queue what a backup holds",
                 .details = "Stop all that has the queue open first. What happened after the "
                            "backup is forgotten, so tasks that were unfinished then run again. "
                            "Earlier workers are refused, no id is used twice, and pools are "
                            "paused.\n"
                            "A backup does not hold the storage: put that in place before.",
                 .operands = {.usage = "FILE", .least = 1, .most = 1},
                 .options = {{"force", "", "replace an existing queue, and keep a copy of it"},
                             {"storage", "DIR", "the storage is now under DIR"},
                             {"without-storage", "", "if the storage is lost, start an empty one"}},
                 .examples = {{"jq restore --force /mnt/safe/queue.db", "Go back to a backup"},
                              {"jq restore queue.db --storage /mnt/jobq", "Set up on a new host"}}},
      .run = restore_queue};
}

}  // namespace jobq::cli
