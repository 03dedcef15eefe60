#include "workers/run/verdict.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "workers/run/last_lines.hpp"
#include "workers/run/python_exception.hpp"

namespace jobq::workers {
namespace {

std::string describe_status(const Exit& exit) {
  if (exit.signal == 0) {
    return "exit code " + std::to_string(exit.code);
  }
  return "killed by signal " + std::to_string(exit.signal) + " (" + ::strsignal(exit.signal) + ")";
}

/// Lists show only one line, so the cause leads: Python's exception, or else the last line.
void add_stderr(protocol::RunEnd& end, const Exit& exit) {
  constexpr std::size_t most_lines = 10;
  constexpr std::size_t most_bytes = 2000;
  std::vector<std::string> lines = last_lines(exit.stderr_end, SIZE_MAX);
  if (lines.empty()) {
    return;
  }
  const auto end_of = [&](const std::string& text) {
    return text.substr(text.size() - std::min(text.size(), most_bytes));
  };
  end.last_words = trim(plain_text(end_of(lines.back())));
  const std::optional<PythonException> exception =
      exit.code == 1 ? find_python_exception(lines) : std::nullopt;
  end.error +=
      ": " + (exception ? plain_text(exception->headline.substr(0, most_bytes)) : end.last_words);

  const std::size_t last = exception ? exception->line + most_lines / 2 : lines.size();
  const char* title = last + 1 < lines.size() ? "\nstderr had:\n" : "\nstderr ended with:\n";
  lines.resize(std::min(last + 1, lines.size()));
  lines = last_lines(end_of(join(lines, "\n")), most_lines);
  if (lines.size() > 1) {
    end.error += title + join(lines, "\n");
  }
}

void judge_clean_exit(protocol::RunEnd& end, Testimony testimony) {
  end.error = testimony.fault.empty() ? testimony.bad_last_checkpoint : testimony.fault;
  if (!end.error.empty()) {
    end.outcome = Outcome::failed;
  } else if (testimony.lost_last_checkpoint) {
    end.outcome = Outcome::lost;
    end.error = "its host restarted before its last checkpoint was safe";
  } else {
    const bool waits = testimony.children || testimony.supervision.wake;
    end.outcome = waits ? Outcome::spawned : Outcome::succeeded;
    end.children = std::move(testimony.children).value_or(std::vector<TaskSpec>());
    end.supervision = std::move(testimony.supervision);
  }
}

std::string describe_intervention(const protocol::Start& start, const Exit& exit) {
  switch (exit.intervention) {
    case Outcome::timeout:
      return exit.detail.empty()
                 ? "timed out after " + format_duration(start.policy.timeout.value_or(Millis(0)))
                 : exit.detail;
    case Outcome::oom:
      return "used more than its " + format_size(start.needs.memory) +
             " of memory; ask for more with --memory";
    case Outcome::stopped:
      return "its worker was stopped";
    default:
      return exit.detail;
  }
}

}  // namespace

protocol::RunEnd judge(const protocol::Start& start, const Exit& exit, Testimony testimony) {
  const std::string storage_fault = testimony.storage_fault;
  protocol::RunEnd end{.outcome = exit.intervention,
                       .exit_code = exit.code >= 0 ? std::optional(exit.code) : std::nullopt,
                       .signal = exit.signal != 0 ? std::optional(exit.signal) : std::nullopt};
  if (exit.at_ms > 0) {
    end.at = Instant(Millis(exit.at_ms));
  }
  const bool ran_its_course = exit.intervention == Outcome::succeeded;
  // SIGTERM means "checkpoint and exit", so after it only a result shows that the work is done.
  const bool finished_anyway =
      (exit.intervention == Outcome::stopped || exit.intervention == Outcome::timeout) &&
      testimony.last_result_at > exit.events_before_stop;

  if (ran_its_course && exit.code != 0 && !testimony.gpu_fault.empty() && !start.gpus.empty()) {
    end.outcome = Outcome::lost;
    end.is_gpu_fault = true;
    end.error = "its host is at fault: GPU " + start.gpus.front() +
                " cannot be used: " + join(last_lines(testimony.gpu_fault, 10), " ");
  } else if (exit.code == 0 && (ran_its_course || finished_anyway)) {
    judge_clean_exit(end, std::move(testimony));
  } else if (ran_its_course && !testimony.requeue.empty() &&
             testimony.bad_last_checkpoint.empty()) {
    end.outcome = Outcome::stopped;
    end.error = testimony.requeue;
  } else if (ran_its_course) {
    // A light task is jobq's own program, so a signal is no fault of the user's.
    end.outcome = start.needs.is_light() && exit.signal != 0 ? Outcome::lost : Outcome::failed;
    end.error = describe_status(exit);
    add_stderr(end, exit);
  } else {
    end.error = describe_intervention(start, exit);
  }

  if (end.outcome == Outcome::failed && !storage_fault.empty()) {
    end.outcome = Outcome::lost;
    end.error = storage_fault + "; " + end.error;
  }
  return end;
}

}  // namespace jobq::workers
