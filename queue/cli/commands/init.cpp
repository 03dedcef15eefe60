#include "queue/cli/command_table.hpp"
#include "queue/cli/display/script_output.hpp"
#include "queue/store/store.hpp"

namespace jobq {
namespace {

int init(const Arguments& arguments, Context& context) {
  const std::string storage = arguments.text("storage");
  Store& store = context.store();
  if (!storage.empty()) {
    store.set_storage_root(storage);
  }
  print_value("queue:   " + store.paths().database().string());
  print_value("storage: " + store.storage_root().string());
  return 0;
}

}  // namespace

Command init_command() {
  return {
      .syntax = {.name = "init",
                 .summary = "make the queue, choose its storage, and print where both are",
                 .details = "This is optional: any command makes the queue, with its storage "
                            "beside it.",
                 .options = {{"storage", "DIR", "keep checkpoints, outputs and logs under DIR"}},
                 .examples = {{"jq init --storage /mnt/shared/jobq", ""}}},
      .run = init};
}

}  // namespace jobq
