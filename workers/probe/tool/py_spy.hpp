#pragma once

#include <map>
#include <string>
#include <vector>

#include "workers/link/child_process.hpp"
#include "workers/probe/tool/frame.hpp"

// Python's stacks, from py-spy. If it is missing or fails, UserError says what to do.

namespace jobq::workers {

struct PythonThread {
  /// As the process itself knows it; 0 if py-spy could not tell.
  int id = 0;
  std::string name;
  Frames frames;
};

std::vector<PythonThread> dump_python(int pid);

/// Samples the threads of one process that are on a CPU, in the background.
class PythonRecording {
 public:
  PythonRecording(int pid, std::chrono::seconds duration);

  [[nodiscard]] bool has_ended() { return process_.wait(Millis(0)).has_value(); }

  /// Waits for its end. For each thread, by an id as in PythonThread, the time of each folded
  /// stack.
  std::map<int, std::map<std::string, Millis>> stacks();

 private:
  File console_;
  File output_;
  ChildProcess process_;
};

}  // namespace jobq::workers
