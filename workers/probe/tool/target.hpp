#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.hpp"

// What /proc says about a process that is to be probed. One that has gone gives empty answers.

namespace jobq::workers {

struct Thread {
  int id = 0;
  std::string name;
  /// As `ps` has it: R for one that is on a CPU, or waits only for one.
  char state = 0;
  Millis cpu{0};
};

std::vector<Thread> threads_of(int pid);

/// The id by which a thread knows itself, which is another one inside a container.
int inner_thread_id(int thread);

/// "python3".
std::string program_of(int pid);
/// "python3 (pid 12)".
std::string label_of(int pid);
std::string command_line_of(int pid);

/// The files whose code it has mapped, a line for each.
std::string code_files_of(int pid);

/// A native program may have Python as a library, and seldom run it.
enum class PythonRole : std::uint8_t { none, library, program };
PythonRole role_of_python(const std::string& code_files);

/// Whether it handles or ignores any, which would otherwise end it.
bool expects_real_time_signals(int pid);

/// Why we may not attach to it, and what to do; empty if nothing is known to stand in the way.
std::string obstacle_to_attaching(int pid);

/// The same for a refusal by the kernel, at Yama's `ptrace_scope`.
std::string explain_denial(int scope);

}  // namespace jobq::workers
