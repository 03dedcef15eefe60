#include <fcntl.h>

#include <chrono>
#include <iostream>
#include <iterator>
#include <string_view>

#include "base/environment.hpp"
#include "base/file.hpp"
#include "jobs/sweep/decision.hpp"
#include "jobs/sweep/events.hpp"
#include "jobs/sweep/numbers.hpp"

namespace jobq::sweep {
namespace {

void check() {
  const std::string params(std::istreambuf_iterator<char>(std::cin), {});
  std::cout << outline_of(read_settings(parse_json(params))) << '\n';
}

void run() {
  const Environment environment = current_environment();
  const Settings settings = read_settings(parse_json(value_of(environment, "JQ_PARAMS")));
  const File events = File::open(value_of(environment, "JQ_EVENTS"), O_WRONLY | O_APPEND | O_CREAT);
  // After an edit of the goal or the rungs, its inputs hold the values for the old ones.
  const std::string wake = wake_for(settings).dump();
  if (const std::string last = value_of(environment, "JQ_WAKE");
      !last.empty() && parse_json(last).dump() != wake) {
    events.write(R"({"wake":)" + wake + "}\n");
    return;
  }
  const File inputs = File::open(value_of(environment, "JQ_INPUTS"), O_RDONLY);
  const std::int64_t sweep = read_whole_number(value_of(environment, "JQ_TASK")).value_or(0);
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const Decision decision =
      decide(settings, read_trials(inputs.read_at(0, SIZE_MAX), settings), sweep, now.count());
  events.write(events_of(decision, settings, sweep));
  if (!decision.failure.empty()) {
    throw UserError(decision.failure);
  }
}

}  // namespace
}  // namespace jobq::sweep

int main(int count, char** words) {
  const std::string_view action = count == 2 ? words[1] : "";
  try {
    if (action == "run") {
      jobq::sweep::run();
      return 0;
    }
    if (action == "check") {
      jobq::sweep::check();
      return std::cout.flush() ? 0 : 1;
    }
  } catch (const std::exception& error) {
    // With no prefix, since `jq` shows this line as its own error or the task's.
    std::cerr << error.what() << '\n';
    return action == "check" ? 2 : 1;
  }
  std::cerr << "jq-sweep is run by 'jq sweep' and by workers; see 'jq sweep --help'\n";
  return 2;
}
