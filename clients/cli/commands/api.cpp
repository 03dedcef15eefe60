#include <fcntl.h>

#include <format>

#include "base/terminal/console.hpp"
#include "base/terminal/script_output.hpp"
#include "base/text.hpp"
#include "clients/cli/api/requests.hpp"
#include "clients/cli/api/watch.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/cli/submit.hpp"
#include "queue/store/read/endings.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

void enqueue_each_line(const Context& closed) {
  const Origin origin = origin_of(closed);
  for (api::Requests requests; requests.wait();) {
    Context context = closed;
    // What is written to a deleted file is lost.
    while (requests.wait(api::longest_open_rest) && !context.store().database().has_moved()) {
      const std::string entries = requests.take();
      intake::Submission submission =
          make_submission(intake::requests_in(entries, {}), origin, context);
      JsonValue ids = JsonValue::array();
      for (const TaskId id : submit(submission, origin, context)) {
        ids.items.push_back(json_integer(id));
      }
      print_json(ids);
    }
  }
}

void print_output_file(store::Store& store, TaskId task, const std::string& name) {
  const fs::path folder = store::output_folder_of(store, task);
  const File file = File::open(folder / name, O_RDONLY);
  // Only a row that is read now covers every attempt that may have written the file.
  print_json(store::read_ending(store, task).json);
  constexpr std::size_t piece = 1 << 20;
  for (std::int64_t at = 0; at < file.size(); at += piece) {
    print(file.read_at(at, piece));
  }
}

int run_api(const Arguments& arguments, Context& context) {
  const std::vector<std::string>& words = arguments.operands;
  const auto is = [&](std::string_view action, std::size_t operands) {
    return words[0] == action && words.size() == 1 + operands;
  };
  if (is("enqueue", 0)) {
    enqueue_each_line(context);
  } else if (is("watch", 0)) {
    api::watch_tasks(context);
  } else if (is("task", 1)) {
    print_json(store::read_ending(context.store(), read_task_id(words[1])).json);
  } else if (is("key", 1)) {
    print_json(
        store::read_ending(context.store(), store::task_with_key(context.store(), words[1])).json);
  } else if (is("read", 2)) {
    print_output_file(context.store(), read_task_id(words[1]), words[2]);
  } else {
    throw UsageError(std::format("{} is no request; see 'jq api --help'", quote(join(words, " "))));
  }
  return 0;
}

}  // namespace

Command api_command() {
  return {
      .syntax =
          {.name = "api",
           .summary = "answer the Python client",
           .details =
               "These requests may change with any release; scripts should use the other "
               "commands.\n"
               "'enqueue' reads lines, each an array of entries as for 'jq enqueue --from', and "
               "answers each with an array of ids.\n"
               R"('watch' reads lines such as {"tasks": [7], "linger": 60}, and prints a row when )"
               "one of those tasks has ended. With a linger, it starts a worker if they need one.\n"
               "'task ID' and 'key KEY' print such a row now, and 'read ID FILE' prints one and "
               "then a file of the task's output.",
           .operands = {.usage = "REQUEST [ARGUMENT...]", .least = 1, .most = 3},
           .examples = {{"jq api task 7", ""}}},
      .run = run_api};
}

}  // namespace jobq::cli
