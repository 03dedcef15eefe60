#include "workers/probe/probes.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>

#include "base/installation.hpp"
#include "base/memory_file.hpp"

namespace jobq::workers {
namespace {

constexpr std::size_t most_at_once = 16;

std::string problem_of(ChildProcess& process) {
  const std::optional<int> status = process.wait(Millis(0));
  if (!status) {
    return "jq-probe did not finish in time; the host may be overloaded, so ask again";
  }
  if (*status > 128) {
    return std::format("jq-probe was ended by signal {}; the task runs on, so ask again",
                       *status - 128);
  }
  return process.complaint();
}

}  // namespace

void Probes::start(const protocol::Probe& probe, const std::vector<LiveRun>& runs) {
  if (running_.contains(probe.id) || running_.size() >= most_at_once ||
      std::ranges::count(answers_, probe.id, &protocol::ProbeAnswer::id) > 0) {
    return;
  }
  const auto run = std::ranges::find(runs, probe.run, &LiveRun::id);
  if (run == runs.end()) {
    answer({.id = probe.id,
            .problem = std::format("task {0} has just ended; see 'jq logs {0}'", probe.run.task)});
    return;
  }
  const fs::path program = bin_folder() / "jq-probe";
  Running running;
  try {
    running.output = memory_file();
    running.process = std::make_shared<ChildProcess>(
        std::vector<std::string>{program, std::string(name_of(probe.kind)),
                                 std::to_string(run->pid), std::to_string(probe.duration.count())},
        running.output, current_environment());
  } catch (const std::runtime_error& error) {
    answer({.id = probe.id,
            .problem =
                std::format("{}; build or install jobq again on the worker's host", error.what())});
    return;
  }
  // Posted, since finishing ends the subscription that calls.
  const auto finish_soon = [this, id = probe.id] { loop_.post([this, id] { finish(id); }); };
  running.ended = loop_.when_readable(running.process->end_descriptor(), finish_soon);
  running.overdue = loop_.after(probe.duration + probe_patience, finish_soon);
  running_.emplace(probe.id, std::move(running));
}

void Probes::finish(ProbeId id) {
  auto finished = running_.extract(id);
  if (!finished) {
    return;
  }
  Running& running = finished.mapped();
  running.ended.reset();
  answer({.id = id,
          .text = running.output.read_at(0, longest_probe_text),
          .problem = problem_of(*running.process)});
  // One that is overdue may be stuck on a dead mount, and its end has to be waited for.
  loop_.offload(
      EventLoop::Lane::files,
      [process = std::move(running.process)]() mutable {
        process.reset();
        return [] {};
      },
      [](const std::string&) {});
}

void Probes::answer(protocol::ProbeAnswer answer) {
  answer.problem = answer.problem.substr(0, longest_probe_problem);
  answers_.push_back(std::move(answer));
  on_news_();
}

std::vector<protocol::ProbeAnswer> Probes::answers() {
  has_sent_one_ = !answers_.empty();
  return {answers_.begin(), answers_.begin() + (has_sent_one_ ? 1 : 0)};
}

void Probes::acknowledge() {
  if (std::exchange(has_sent_one_, false)) {
    answers_.erase(answers_.begin());
  }
  if (!answers_.empty()) {
    on_news_();
  }
}

}  // namespace jobq::workers
