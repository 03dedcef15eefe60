#include "workers/run/python_exception.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "queue/model/blame.hpp"

namespace jobq::workers {
namespace {

/// A traceback that does not start at the top of its program was printed by a handler. If more
/// lines than these follow, the program went on.
constexpr std::size_t most_lines_after_handled = 12;

struct Traceback {
  /// As in "[rank1]", which PyTorch puts before each line; else empty.
  std::string process;
  bool has_frames = false;
  bool starts_at_top = false;
  /// In a thread or a destructor, so it ended nothing.
  bool is_ignored = false;
  PythonException exception;
};

/// Removes the "[rank1]: " of PyTorch, or the "[default1]:" of torchrun's --tee, and returns it.
std::string take_process(std::string_view& line) {
  std::string process;
  for (const std::string_view start : {"[default", "[rank"}) {
    if (const std::size_t end = line.find("]:"); line.starts_with(start) && end < line.size()) {
      process = line.substr(0, end + 1);
      line.remove_prefix(end + 2);
      line.remove_prefix(start == "[rank" && line.starts_with(' ') ? 1 : 0);
    }
  }
  return process;
}

bool names_exception(std::string_view line) {
  const std::string_view type = line.substr(0, line.find(':'));
  return !type.empty() && std::isdigit(static_cast<unsigned char>(type.front())) == 0 &&
         std::ranges::all_of(type, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter >= 0x80 ||
                  std::string_view("._<>").find(static_cast<char>(letter)) != std::string::npos;
         });
}

std::vector<Traceback> tracebacks_in(const std::vector<std::string>& lines) {
  std::vector<Traceback> found;
  std::map<std::string, Traceback> open;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    std::string_view line = lines[index];
    const std::string process = take_process(line);
    Traceback& traceback = open[process];
    if (trim(line).starts_with("| ")) {  // The margin of an ExceptionGroup.
      line = trim(line).substr(2);
    }
    if (line.starts_with("Exception ignored") || line.starts_with("Exception in thread")) {
      traceback.is_ignored = true;
    } else if (line.starts_with("  File \"") && !std::exchange(traceback.has_frames, true)) {
      traceback.starts_at_top =
          line.ends_with("in <module>") || line.ends_with("in _run_module_as_main");
    } else if (traceback.has_frames && names_exception(line)) {
      traceback.process = process;
      traceback.exception = {.headline = std::string(trim(line)), .line = index};
      if (traceback.exception.headline.ends_with(':') && index + 1 < lines.size()) {
        std::string_view next = lines[index + 1];
        take_process(next);
        traceback.exception.headline.append(" ").append(trim(next));
      }
      found.push_back(std::exchange(traceback, {}));
    }
  }
  std::erase_if(found, [](const Traceback& traceback) { return traceback.is_ignored; });
  return found;
}

/// What follows the colon in the first line from `from` on that starts with `key`.
std::string entry_after(const std::vector<std::string>& lines, std::size_t from,
                        std::string_view key) {
  for (; from < lines.size(); ++from) {
    if (const std::string_view line = trim(lines[from]); line.starts_with(key)) {
      return std::string(trim(line.substr(line.find(':') + 1)));
    }
  }
  return "";
}

/// The last exception that is no consequence of another process's end, above all of `process`.
const Traceback* find_cause(const std::vector<Traceback>& tracebacks, const std::string& process) {
  const auto weight = [&](const Traceback& traceback) {
    return std::tuple(!is_secondary_failure(traceback.exception.headline),
                      traceback.process == process, traceback.exception.line);
  };
  return tracebacks.empty() ? nullptr : &*std::ranges::max_element(tracebacks, {}, weight);
}

PythonException explain_torchrun(const std::vector<std::string>& lines, PythonException own,
                                 const std::vector<Traceback>& earlier) {
  const auto root = std::ranges::find_if(
      lines, [](const std::string& line) { return line.starts_with("Root Cause"); });
  const auto at = static_cast<std::size_t>(root - lines.begin());
  const std::string rank = split(entry_after(lines, at, "rank "), ' ').front();
  const std::string code = split(entry_after(lines, at, "exitcode "), ' ').front();
  if (const Traceback* cause = find_cause(earlier, "[rank" + rank + "]"); cause && code == "1") {
    return cause->exception;
  }
  if (code.empty()) {
    return own;
  }
  return {.headline = "rank " + rank +
                      (code.starts_with('-') ? " was killed by signal " + code.substr(1)
                                             : " exited with " + code),
          .line = at};
}

}  // namespace

std::optional<PythonException> find_python_exception(const std::vector<std::string>& lines) {
  std::vector<Traceback> tracebacks = tracebacks_in(lines);
  const auto has_ended_it = [&](const Traceback& traceback) {
    return traceback.starts_at_top ||
           lines.size() - traceback.exception.line <= most_lines_after_handled;
  };
  while (!tracebacks.empty() && !has_ended_it(tracebacks.back())) {
    tracebacks.pop_back();
  }
  if (tracebacks.empty()) {
    return std::nullopt;
  }
  const PythonException last = tracebacks.back().exception;
  tracebacks.pop_back();
  if (last.headline.find(".ChildFailedError") != std::string::npos) {
    return explain_torchrun(lines, last, tracebacks);
  }
  // As `accelerate launch` ends, just after the script that it ran.
  const bool is_launchers = last.headline.starts_with("subprocess.CalledProcessError") &&
                            last.headline.ends_with("exit status 1.");
  return is_launchers && !tracebacks.empty() && tracebacks.back().starts_at_top
             ? tracebacks.back().exception
             : last;
}

}  // namespace jobq::workers
