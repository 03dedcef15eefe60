#include "clients/cli/probing.hpp"

#include <format>

#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "clients/cli/follow/task_bell.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {

Options rank_options() {
  return {{"rank", "R", "look into this rank (default: 0)"},
          {"local-rank", "L", "or into the first rank that has this LOCAL_RANK"}};
}

store::ProbeStatus run_probe(const Arguments& arguments, Context& context, ProbeKind kind) {
  arguments.refuse_together("rank", "local-rank");
  const std::optional<int> local_rank = arguments.integer("local-rank", 0);
  store::ProbeQuestion question{
      .task = read_task_id(arguments.operands[0]),
      .rank = arguments.integer("rank", 0).value_or(0),
      .kind = kind,
      .duration = arguments.duration("duration").value_or(usual_flame_duration)};
  store::Store& store = context.store();
  store::read_task(store, question.task);
  if (local_rank) {
    question.rank = store::rank_of_local(store, question.task, *local_rank);
  }

  TaskBell bell(store);
  const ProbeId id = store::ask_probe(store, question);
  if (kind == ProbeKind::flame && is_terminal(Stream::err)) {
    note(std::format("recording for {}", format_duration(question.duration)));
  }
  store::ProbeStatus status = store::poll_probe(store, id);
  while (!status.is_done) {
    bell.wait(Millis(500));
    status = store::poll_probe(store, id);
  }
  if (status.text.empty()) {
    throw UserError(status.problem);
  }
  for (const std::string& line : nonempty_parts(status.problem, '\n')) {
    warn(line);
  }
  return status;
}

}  // namespace jobq::cli
