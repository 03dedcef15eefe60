#include "workers/probe/tool/stack.hpp"

#include <algorithm>
#include <format>

#include "base/errors.hpp"
#include "base/processes.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "queue/model/probe.hpp"
#include "workers/host/process_tree.hpp"
#include "workers/probe/permission.hpp"
#include "workers/probe/tool/py_spy.hpp"
#include "workers/probe/tool/target.hpp"
#include "workers/probe/tool/tracer.hpp"
#include "workers/probe/tool/unwinder.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

/// Threads that are in the same place, as those of a pool mostly are.
struct Alike {
  std::vector<std::string> ids;
  std::string name;
  std::string state;
  Frames frames;
};

std::string describe_state(const Thread& thread) {
  switch (thread.state) {
    case 'R':
      return "running";
    case 'D':
      return "blocked in the kernel";
    case 'T':
      return "suspended";
    case 't':
      return "being traced";
    default:
      return "waiting";
  }
}

/// The two were read at different moments, so they are joined only for a thread that is waiting.
Frames joined(const Frames& native, const Frames& python, const Thread& thread) {
  const auto interpreter = std::ranges::find_if(native, &StackFrame::interprets_python);
  Frames frames;
  if (thread.state != 'R' && interpreter != native.end()) {
    frames.assign(native.begin(), interpreter);
  }
  frames.insert(frames.end(), python.begin(), python.end());
  return frames;
}

/// A function that calls itself is listed once, with a count.
std::string list_frames(const Frames& frames) {
  std::string text;
  for (auto frame = frames.begin(); frame != frames.end();) {
    const auto next =
        std::find_if(frame, frames.end(), [&](const StackFrame& other) { return other != *frame; });
    text += "      " + printable(frame->text()) +
            (next - frame > 1 ? std::format(", {} times\n", next - frame) : "\n");
    frame = next;
  }
  return text;
}

class ProcessReader {
 public:
  ProcessReader(int pid, Tracer& tracer, Findings& findings)
      : pid_(pid), tracer_(tracer), findings_(findings), unwinder_(pid) {}

  std::string describe() && {
    const std::vector<Thread> threads = threads_of(pid_);
    std::vector<PythonThread> python = read_python();
    for (Thread thread : threads) {
      Frames frames = read_native(thread);
      auto known = std::ranges::find(python, inner_thread_id(thread.id), &PythonThread::id);
      if (known == python.end()) {
        known = std::ranges::find(python, thread.id, &PythonThread::id);
      }
      if (known != python.end() && !known->frames.empty()) {
        frames = joined(frames, known->frames, thread);
        thread.name = known->name.empty() ? thread.name : known->name;
        python.erase(known);
      }
      add(std::to_string(thread.id), thread.name, describe_state(thread), std::move(frames));
    }
    for (PythonThread& unmatched : python) {
      add("?", unmatched.name, "as Python sees it", std::move(unmatched.frames));
    }
    return render();
  }

 private:
  std::vector<PythonThread> read_python() {
    try {
      if (role_of_python(code_files_of(pid_)) != PythonRole::none) {
        return dump_python(pid_);
      }
    } catch (const UserError& error) {
      findings_.add(label_of(pid_), error.what());
    }
    return {};
  }

  Frames read_native(const Thread& thread) {
    std::vector<std::uint64_t> addresses;
    const auto look = [&] { addresses = unwinder_.unwind(thread.id); };
    const Millis patience = thread.state == 'D' ? 50ms : 2000ms;
    Tracer::Result result = tracer_.while_paused(thread.id, patience, look);
    // Another probe may hold it just now.
    for (; result == Tracer::Result::refused && retries_left_ > 0; --retries_left_) {
      tracer_.rest(7ms);
      result = tracer_.while_paused(thread.id, patience, look);
    }
    if (result == Tracer::Result::refused) {
      findings_.add(label_of(pid_), explain_denial(ptrace_scope()));
    } else if (result == Tracer::Result::unresponsive) {
      return {{.function = read_process_file(thread.id, "wchan"), .place = "kernel"}};
    }
    return unwinder_.name(addresses);
  }

  void add(const std::string& id, const std::string& name, const std::string& state,
           Frames frames) {
    const auto same = std::ranges::find_if(groups_, [&](const Alike& group) {
      return group.name == name && group.state == state && group.frames == frames;
    });
    if (same != groups_.end()) {
      same->ids.push_back(id);
    } else if (!frames.empty()) {
      groups_.push_back({.ids = {id}, .name = name, .state = state, .frames = std::move(frames)});
    }
  }

  [[nodiscard]] std::string render() const {
    if (groups_.empty()) {
      return "";
    }
    std::string text =
        std::format("Process {}: {}\n", pid_, shortened(printable(command_line_of(pid_)), 200));
    for (const Alike& group : groups_) {
      text += std::format("  Thread{} {} ({}): {}\n", group.ids.size() > 1 ? "s" : "",
                          join(group.ids, ", "), printable(group.name), group.state);
      text += list_frames(group.frames);
    }
    return text;
  }

  int pid_;
  Tracer& tracer_;
  Findings& findings_;
  Unwinder unwinder_;
  int retries_left_ = 100;
  std::vector<Alike> groups_;
};

}  // namespace

std::string describe_stacks(int first, Findings& findings) {
  const Millis deadline = system_clock().uptime() + probe_patience / 2;
  const std::vector<ProcessStatus> processes = processes_of_run(first);
  if (processes.empty()) {
    findings.add("the task has just ended; see 'jq logs'");
  }
  Tracer tracer;
  std::string text;
  for (const ProcessStatus& process : processes) {
    const std::string obstacle =
        text.size() > longest_probe_text / 2 || system_clock().uptime() > deadline
            ? "left out, as the task has too many processes and threads"
            : obstacle_to_attaching(process.pid);
    if (!obstacle.empty()) {
      findings.add(label_of(process.pid), obstacle);
    } else if (const std::string more = ProcessReader(process.pid, tracer, findings).describe();
               !more.empty()) {
      text += (text.empty() ? "" : "\n") + more;
    }
  }
  return text;
}

}  // namespace jobq::workers
