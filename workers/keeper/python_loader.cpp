#include "workers/keeper/python_loader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <string_view>

#include "base/installation.hpp"
#include "base/text.hpp"
#include "queue/model/preload.hpp"
#include "workers/keeper/launch.hpp"

namespace jobq::workers {
namespace {

/// Flags that take no value, and that leave it to the loader what runs.
constexpr std::string_view plain_flags = "bBEOqsu";

/// As much of its program as the kernel reads. Empty if that cannot be run.
std::string start_of_program(const RunOrder& order) {
  const std::string program = enter_and_find_program(order);
  const File file(::open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const bool can_run = file && fs::is_regular_file(program) && ::access(program.c_str(), X_OK) == 0;
  return can_run ? file.read_at(0, 256) : "";
}

}  // namespace

RunOrder with_interpreter(RunOrder order) {
  const std::string start = names_python(order.command.at(0)) ? "" : start_of_program(order);
  if (!start.starts_with("#!")) {
    return order;
  }
  std::vector<std::string> words = nonempty_parts(split(start.substr(2), '\n').front(), ' ');
  if (words.size() == 2 && words.front() == "/usr/bin/env") {
    words.erase(words.begin());
  }
  if (words.size() == 1 && names_python(words.front())) {
    order.command.front() = enter_and_find_program(order);
    order.command.insert(order.command.begin(), words.front());
  }
  return order;
}

std::vector<std::string> python_loader(const RunOrder& order) {
  const std::vector<std::string>& command = order.command;
  // A wrapper script may choose another interpreter each time, or run it somewhere else.
  if (!names_python(command.at(0)) || !start_of_program(order).starts_with("\177ELF")) {
    return {};
  }
  std::vector<std::string> loader{command.front()};
  const auto ending_at = [&](std::size_t target) {
    loader.insert(loader.end(), {share_folder() / "python/startup/jobq_loader.py",
                                 std::to_string(target), order.preload});
    return loader;
  };
  for (std::size_t at = 1; at < command.size() && command[at] != "-"; ++at) {
    const std::string& word = command[at];
    if (!word.starts_with('-')) {
      return ending_at(at);
    }
    const std::size_t other = word.find_first_not_of(plain_flags, 1);
    const std::string rest = other == std::string::npos ? "" : word.substr(other);
    const bool has_next = at + 1 < command.size();
    if ((rest == "m" || rest == "c") && has_next) {
      if (other > 1) {
        loader.push_back(word.substr(0, other));
      }
      return ending_at(at);
    }
    if (!rest.empty() && !rest.starts_with('W') && !rest.starts_with('X')) {
      break;
    }
    loader.push_back(word);
    if (rest.size() == 1 && has_next) {
      loader.push_back(command[++at]);
    }
  }
  return {};
}

}  // namespace jobq::workers
