#include "clients/cli/display/report_changes.hpp"

#include <algorithm>
#include <format>

#include "clients/display/formats.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::cli {
namespace {

constexpr std::ptrdiff_t most_reasons = 10;

void report_each(const std::vector<store::Untouched>& untouched, std::string_view verb) {
  for (const store::Untouched& task :
       std::span(untouched.begin(), std::min(std::ssize(untouched), most_reasons))) {
    report_error(std::format("cannot {} task {}: {}", verb, task.id, task.reason));
  }
  if (const std::ptrdiff_t rest = std::ssize(untouched) - most_reasons; rest > 0) {
    report_error(std::format("cannot {} {}", verb, counted(rest, "more task")));
  }
}

void summarise(const std::vector<store::Untouched>& untouched) {
  store::StateCounts counts;
  for (const store::Untouched& task : untouched) {
    ++counts[task.state];
  }
  note(std::format("left {} alone ({}); {}task {}: {}", counted(std::ssize(untouched), "task"),
                   display::describe_counts(counts), untouched.size() == 1 ? "" : "for one, ",
                   untouched.front().id, untouched.front().reason));
}

}  // namespace

int report_changes(const store::Changes& changes, const Selection& selection, const Verb& verb) {
  const std::vector<TaskId>& changed = changes.changed;
  if (changed.size() == 1) {
    note(std::format("{} task {}", verb.past, changed.front()));
  } else if (!changed.empty()) {
    note(std::format("{} {} tasks: {}", verb.past, changed.size(), display::describe_ids(changed)));
  } else if (changes.untouched.empty()) {
    note(std::format("no task to {}", verb.present));
  }
  if (changes.untouched.empty()) {
    return 0;
  }
  if (selection.ids.empty()) {
    summarise(changes.untouched);
    return 0;
  }
  report_each(changes.untouched, verb.present);
  return 1;
}

}  // namespace jobq::cli
