#include "workers/probe/tool/flame.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "queue/model/probe.hpp"
#include "workers/host/process_tree.hpp"
#include "workers/probe/permission.hpp"
#include "workers/probe/tool/folded_stacks.hpp"
#include "workers/probe/tool/py_spy.hpp"
#include "workers/probe/tool/target.hpp"
#include "workers/probe/tool/tracer.hpp"
#include "workers/probe/tool/unwinder.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

/// Not a round number, so that it does not keep step with the task's own timers.
constexpr Millis sample_interval = 11ms;
/// Between looks for new processes and libraries.
constexpr Millis survey_interval = 250ms;
constexpr Millis pause_patience = 200ms;

/// One process. py-spy takes the threads that are in Python code, and we take the others, such as
/// OpenMP's and autograd's, which it cannot see.
class Subject {
 public:
  Subject(int pid, FoldedStacks& stacks, Findings& findings)
      : pid_(pid), stacks_(stacks), findings_(findings) {}

  void survey(Millis time_left) {
    program_ = program_of(pid_);
    label_ = label_of(pid_);
    if (const std::string obstacle = obstacle_to_attaching(pid_); !obstacle.empty()) {
      findings_.add(label_, obstacle);
      is_readable_ = false;
      return;
    }
    is_readable_ = true;
    if (std::string files = code_files_of(pid_); files != code_files_) {
      code_files_ = std::move(files);
      python_role_ = role_of_python(code_files_);
      unwinder_.reset();
    }
    if (python_ && python_->has_ended()) {
      collect_python();
    } else if (!has_tried_python_ && python_role_ != PythonRole::none) {
      start_python(time_left);
    }
  }

  void sample(Tracer& tracer) {
    for (const Thread& thread : is_readable_ ? threads_of(pid_) : std::vector<Thread>()) {
      const auto [entry, is_new] = accounts_.try_emplace(thread.id);
      Account& account = entry->second;
      if (is_new) {
        account = {.inner_id = inner_thread_id(thread.id), .seen = thread.cpu};
      }
      account.unplaced += thread.cpu - std::exchange(account.seen, thread.cpu);
      // Pausing it only to find that out would get in py-spy's way.
      const bool is_in_python =
          is_left_to_py_spy_ && python_role_ == PythonRole::program && thread.id == pid_;
      if (thread.state == 'R' && account.unplaced > 0ms && !is_in_python) {
        place(tracer, thread.id, account);
      }
    }
  }

  void finish() {
    collect_python();
    // A few refusals only mean that py-spy held the thread.
    if (pauses_ == 0 && refusals_ > 20) {
      findings_.add(label_, explain_denial(ptrace_scope()));
    }
  }

 private:
  /// Stacks are weighed by the kernel's count of CPU time, since a thread's state also reads R
  /// while it waits for a core, and for a moment after each pause.
  struct Account {
    int inner_id = 0;
    Millis seen{0};
    /// Used, and not yet given to a native stack or to Python.
    Millis unplaced{0};
    Millis in_python{0};
  };

  void place(Tracer& tracer, int thread, Account& account) {
    if (!unwinder_) {
      unwinder_ = std::make_unique<Unwinder>(pid_);
    }
    std::vector<std::uint64_t> addresses;
    const Tracer::Result result =
        tracer.while_paused(thread, pause_patience, [&] { addresses = unwinder_->unwind(thread); });
    refusals_ += result == Tracer::Result::refused ? 1 : 0;
    pauses_ += result == Tracer::Result::paused ? 1 : 0;
    const Frames frames = unwinder_->name(addresses);
    if (is_left_to_py_spy_ && std::ranges::any_of(frames, &StackFrame::interprets_python)) {
      account.in_python += std::exchange(account.unplaced, 0ms);
    } else if (!frames.empty()) {
      stacks_.add(program_, frames, std::exchange(account.unplaced, 0ms));
    }
  }

  void start_python(Millis time_left) {
    has_tried_python_ = true;
    try {
      // It counts whole seconds, so a process that starts near the end is passed over.
      if (const auto seconds = std::chrono::round<std::chrono::seconds>(time_left); seconds > 0s) {
        python_ = std::make_unique<PythonRecording>(pid_, seconds);
      }
      is_left_to_py_spy_ = true;
    } catch (const UserError& error) {
      findings_.add(label_, error.what());
    }
  }

  void collect_python() {
    if (const std::unique_ptr<PythonRecording> recording = std::move(python_)) {
      try {
        for (const auto& [thread, stacks] : recording->stacks()) {
          add_python(thread, stacks);
        }
      } catch (const UserError& error) {
        is_left_to_py_spy_ = false;
        if (!threads_of(pid_).empty()) {
          findings_.add(label_, error.what());
        }
      }
    }
  }

  /// Shares out the thread's CPU time as py-spy's samples fell.
  void add_python(int thread, const std::map<std::string, Millis>& stacks) {
    std::chrono::duration<double> sampled{0};
    for (const auto& [frames, time] : stacks) {
      sampled += time;
    }
    if (thread == 0) {
      findings_.add(label_,
                    "py-spy cannot tell when a thread of this Python waits, so waiting may count "
                    "as CPU time; Python 3.11 or later has no such trouble");
    }
    double share = 1;
    for (const auto& [id, account] : accounts_) {
      if (id == thread || account.inner_id == thread) {
        share = (account.in_python + account.unplaced) / sampled;
        if (id != thread && share > 0.1 && share < 0.7 && stacks.size() > 1) {
          findings_.add(label_,
                        "in a sandbox py-spy cannot tell when a thread waits, so Python functions "
                        "that only wait may get a part of its CPU time");
        }
      }
    }
    for (const auto& [frames, time] : stacks) {
      if (const auto part = std::chrono::round<Millis>(time * share); part > 0ms) {
        stacks_.add(program_, frames, part);
      }
    }
  }

  int pid_;
  FoldedStacks& stacks_;
  Findings& findings_;
  std::string program_;
  std::string label_;
  std::string code_files_;
  bool is_readable_ = false;
  std::unique_ptr<Unwinder> unwinder_;
  std::map<int, Account> accounts_;
  int pauses_ = 0;
  int refusals_ = 0;

  PythonRole python_role_ = PythonRole::none;
  std::unique_ptr<PythonRecording> python_;
  bool has_tried_python_ = false;
  bool is_left_to_py_spy_ = false;
};

/// The CPU time that a run has used between the first survey and the latest.
class CpuMeter {
 public:
  void survey(const std::vector<ProcessStatus>& processes) {
    Millis sum{0};
    for (const ProcessStatus& process : processes) {
      sum += process.cpu;
    }
    // The sum falls when an orphan ends, as no process of the run reaps it.
    used_ += std::max(sum - sum_.value_or(sum), 0ms);
    sum_ = sum;
  }

  [[nodiscard]] Millis used() const { return used_; }

 private:
  std::optional<Millis> sum_;
  Millis used_{0};
};

/// A graph that lacks much of the work must not pass for the whole, nor a busy task for an idle
/// one.
void explain_gaps(Millis used, Millis drawn, Findings& findings) {
  constexpr Millis worth_telling = 100ms;
  if (const Millis missing = used - drawn; missing >= std::max(used / 4, worth_telling)) {
    findings.add(std::format(
        "{}% of the task's CPU time is missing, as it went to processes or threads that ran too "
        "briefly to be caught; 'perf record' on the worker's host can see those",
        100 * missing / used));
  } else if (drawn == 0ms) {
    findings.add("no thread was on a CPU; 'jq stack' shows what they are waiting for");
  }
}

}  // namespace

std::string record_flame(int first, Millis duration, Findings& findings) {
  const Clock& clock = system_clock();
  const Millis end = clock.uptime() + duration;
  Tracer tracer;
  FoldedStacks stacks;
  CpuMeter meter;
  std::map<int, Subject> subjects;
  bool has_ended = false;
  for (Millis next_survey{0}; !has_ended && clock.uptime() < end;) {
    if (clock.uptime() >= next_survey) {
      std::map<int, Subject> present;
      const std::vector<ProcessStatus> processes = processes_of_run(first);
      meter.survey(processes);
      for (const ProcessStatus& process : processes) {
        present.insert(subjects.extract(process.pid));
        present.try_emplace(process.pid, process.pid, stacks, findings)
            .first->second.survey(end - clock.uptime());
      }
      for (auto& [pid, gone] : subjects) {
        gone.finish();
      }
      subjects = std::move(present);
      has_ended = subjects.empty();
      next_survey = clock.uptime() + survey_interval;
    }
    for (auto& [pid, subject] : subjects) {
      subject.sample(tracer);
    }
    tracer.rest(sample_interval);
  }
  for (auto& [pid, subject] : subjects) {
    subject.finish();
  }
  if (has_ended) {
    findings.add("the task ended during the recording");
  } else if (findings.text().empty()) {
    explain_gaps(meter.used(), stacks.total(), findings);
  }
  return stacks.text(longest_probe_text);
}

}  // namespace jobq::workers
