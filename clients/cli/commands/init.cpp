#include <sys/auxv.h>

#include <format>
#include <system_error>

#include "base/terminal/console.hpp"
#include "base/terminal/script_output.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "queue/store/store.hpp"

namespace jobq::cli {
namespace {

/// pip would overwrite another program's `jq`, so the wheel has none. The link goes beside the path
/// that was run, since `uv tool` puts only a link to jobq on PATH.
void add_short_name() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval gives the address as a number.
  const fs::path program = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
  const fs::path link = fs::absolute(program).replace_filename("jq").lexically_normal();
  std::error_code error;
  if (program.filename() != "jobq" || fs::equivalent(link, program, error)) {
    return;
  }
  fs::create_symlink("jobq", link, error);
  const std::string why =
      error == std::errc::file_exists ? "another program has that name" : error.message();
  note(error ? std::format("did not make {} ({}); type 'jobq' where the manual says 'jq'",
                           quote(link.string()), why)
             : std::format("made {}, a link to jobq", quote(link.string())));
}

int init(const Arguments& arguments, Context& context) {
  const std::string storage = arguments.text("storage");
  store::Store& store = context.store();
  if (!storage.empty()) {
    store.set_storage_root(storage);
  }
  print_value("queue:   " + store.paths().database().string());
  print_value("storage: " + store.storage_root().string());
  add_short_name();
  return 0;
}

}  // namespace

Command init_command() {
  return {
      .syntax = {.name = "init",
                 .summary = "make the queue, choose its storage, and print where both are",
                 .details = "This is optional: any command makes the queue, with its storage "
                            "beside it. Run as jobq, it also makes the link jq beside that "
                            "program, if the name is free.",
                 .options = {{"storage", "DIR", "keep checkpoints, outputs and logs under DIR"}},
                 .examples = {{"jq init --storage /mnt/shared/jobq", ""}}},
      .run = init};
}

}  // namespace jobq::cli
