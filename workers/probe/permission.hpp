#pragma once

#include "base/environment.hpp"

namespace jobq::workers {

/// Yama's `ptrace_scope`; 0 on a kernel without it.
int ptrace_scope();

/// At a scope of 1, as on Ubuntu, a process may be read only by its ancestors, and by the one that
/// it names together with that one's descendants. `jq-probe` and py-spy are no ancestors, so this
/// has the task name the worker: the keeper does it for the first process, and a sitecustomize.py
/// for each Python under it.
void allow_probes(Environment& task, int scope);

/// Puts that sitecustomize.py first on PYTHONPATH. It goes on to run the user's own.
void add_python_startup(Environment& task);

}  // namespace jobq::workers
