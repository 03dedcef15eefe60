#include "workers/probe/tool/py_spy.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>

#include "base/errors.hpp"
#include "base/json_value.hpp"
#include "base/memory_file.hpp"
#include "base/text.hpp"
#include "workers/host/kernel_text.hpp"
#include "workers/probe/py_spy_path.hpp"
#include "workers/probe/tool/target.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

/// Half as many samples as py-spy takes by default, since it shares the task's cores.
constexpr Millis py_spy_interval = 20ms;
constexpr Millis py_spy_patience = 15s;
constexpr Millis longest_overrun = 2s;
constexpr std::size_t longest_output = 64 << 20;

const std::string only_native = "only native frames are shown, as ";

/// From 3.13 on, CPython puts a frame with this for its file under each constructor that it calls.
constexpr std::string_view shim_file = "__init__";

std::string without_shims(const std::string& folded) {
  std::vector<std::string> frames = split(folded, ';');
  std::erase(frames, std::format("{0} ({0})", shim_file));
  return join(frames, ";");
}

/// If a real-time signal arrives just as py-spy pauses a thread, it drops the signal and leaves the
/// thread paused. But before Python 3.11, only a pause tells it which threads are at work.
bool should_pause(int pid) {
  const std::string files = code_files_of(pid);
  const bool is_old = std::ranges::any_of(
      std::array{"python2.7", "python3.6", "python3.7", "python3.8", "python3.9", "python3.10"},
      [&](const char* name) { return files.find(name) != std::string::npos; });
  return is_old && !expects_real_time_signals(pid);
}

ChildProcess start(int pid, bool pauses, std::vector<std::string> arguments, const File& output) {
  static const fs::path program = find_py_spy();
  if (program.empty()) {
    throw UserError(only_native +
                    "py-spy is missing on the worker's host; run 'pip install py-spy' there, and "
                    "have it on the worker's PATH, or name it in the worker's JQ_PY_SPY");
  }
  if (!pauses) {
    arguments.emplace_back("--nonblocking");
  }
  arguments.insert(arguments.end(), {"--pid", std::to_string(pid)});
  arguments.insert(arguments.begin(), program);
  return {arguments, output, {}};
}

void require_success(ChildProcess& process) {
  const std::optional<int> status = process.wait(py_spy_patience);
  if (status != 0) {
    throw UserError(std::format(
        "{}py-spy {}; ask again, or if this Python is newer than py-spy, name a newer one in the "
        "worker's JQ_PY_SPY",
        only_native,
        status ? "failed with " + quote(first_line(process.complaint())) : "gave no answer"));
  }
}

const JsonValue& member(const JsonValue& object, std::string_view key) {
  static const JsonValue absent;
  const JsonValue* found = object.find(key);
  return found ? *found : absent;
}

std::string text_in(const JsonValue& object, std::string_view key) {
  const JsonValue& value = member(object, key);
  return value.is(JsonValue::Kind::null) ? "" : value.text;
}

std::vector<PythonThread> dump_once(int pid) {
  const File output = memory_file();
  // It would keep the other threads paused while it waits for one that is stuck in the kernel.
  const bool is_stuck = std::ranges::count(threads_of(pid), 'D', &Thread::state) > 0;
  ChildProcess process = start(pid, should_pause(pid) && !is_stuck, {"dump", "--json"}, output);
  require_success(process);
  const JsonValue dump = parse_json(output.read_at(0, longest_output));
  std::vector<PythonThread> threads;
  for (const JsonValue& thread : dump.items) {
    Frames frames;
    for (const JsonValue& frame : member(thread, "frames").items) {
      if (const std::string file = text_in(frame, "short_filename"); file != shim_file) {
        frames.push_back(
            {.function = text_in(frame, "name"), .place = file + ':' + text_in(frame, "line")});
      }
    }
    threads.push_back(
        {.id = static_cast<int>(leading_number(text_in(thread, "os_thread_id")).value_or(0)),
         .name = text_in(thread, "thread_name"),
         .frames = std::move(frames)});
  }
  return threads;
}

}  // namespace

std::vector<PythonThread> dump_python(int pid) {
  // It fails if a stack changes while it is read, or while another probe holds a thread.
  for (int tries_left = 9;; --tries_left) {
    const Millis began = system_clock().uptime();
    try {
      return dump_once(pid);
    } catch (const JsonError& error) {
      throw UserError(only_native + "py-spy's answer is not JSON: " + error.what());
    } catch (const UserError&) {
      if (tries_left == 0 || system_clock().uptime() - began >= py_spy_patience) {
        throw;
      }
    }
  }
}

PythonRecording::PythonRecording(int pid, std::chrono::seconds duration)
    : console_(memory_file()),
      output_(memory_file()),
      process_(start(
          pid, should_pause(pid),
          {"record", "--format", "raw", "--nolineno", "--threads", "--rate",
           std::to_string(1s / py_spy_interval), "--duration", std::to_string(duration.count()),
           "--output", std::format("/proc/{}/fd/{}", ::getpid(), output_.descriptor())},
          console_)) {}

std::map<int, std::map<std::string, Millis>> PythonRecording::stacks() {
  // It counts samples and not time, so with many threads it falls ever further behind.
  if (!process_.wait(longest_overrun)) {
    process_.interrupt();
  }
  require_success(process_);
  std::map<int, std::map<std::string, Millis>> stacks;
  for (const std::string& line : nonempty_parts(output_.read_at(0, longest_output), '\n')) {
    // "thread (12): MainThread;<module> (train.py);step (train.py) 37"
    const std::size_t from = line.find(';') + 1;
    const std::size_t to = line.rfind(' ');
    if (from > 0 && to != std::string::npos && from < to) {
      const auto thread = leading_number(line.substr(line.find('(') + 1)).value_or(0);
      stacks[static_cast<int>(thread)][without_shims(line.substr(from, to - from))] +=
          leading_number(line.substr(to)).value_or(0) * py_spy_interval;
    }
  }
  return stacks;
}

}  // namespace jobq::workers
