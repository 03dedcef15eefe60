#include "workers/keeper/helpers.hpp"

#include <csignal>
#include <string>
#include <system_error>

#include "base/file.hpp"
#include "base/processes.hpp"

namespace jobq::workers {
namespace {

bool handles_sigterm(int pid) {
  constexpr std::string_view field = "\nSigCgt:";
  const std::string status = read_process_file(pid, "status");
  const std::size_t found = status.find(field);
  return found != std::string::npos &&
         (std::stoull(status.substr(found + field.size()), nullptr, 16) >> (SIGTERM - 1) & 1U) != 0;
}

/// When one of these dies, a trainer gets an exception wherever it is. PyTorch's own catch SIGTERM
/// only in order to die of it.
bool serves_a_data_loader(int pid) {
  const std::string name = read_process_file(pid, "comm");
  return name == "pt_data_worker\n" || name == "torch_shm_manag\n" ||
         (read_process_file(pid, "cmdline").find("from multiprocessing.") != std::string::npos &&
          !handles_sigterm(pid));
}

/// `uv run` would pass the signal on to its child, to which a second may mean "stop at once".
std::set<int> uv_parents_of(const std::vector<int>& pids) {
  std::set<int> parents;
  for (const int pid : pids) {
    const auto process = process_status(pid);
    if (process && read_process_file(process->parent, "comm") == "uv\n" &&
        handles_sigterm(process->parent)) {
      parents.insert(process->parent);
    }
  }
  return parents;
}

bool descends_from(int pid, const std::set<int>& ancestors) {
  for (auto process = process_status(pid); process; process = process_status(process->parent)) {
    if (ancestors.contains(process->parent)) {
      return true;
    }
  }
  return false;
}

/// Empty unless that descriptor is a pipe.
std::string pipe_at(int pid, int descriptor) {
  std::error_code gone;
  const std::string target = fs::read_symlink(
      fs::path("/proc") / std::to_string(pid) / "fd" / std::to_string(descriptor), gone);
  return target.starts_with("pipe:") ? target : "";
}

/// Such as `tee`. Without it, the writer's next line would kill the writer.
void add_readers_of(int writer, const std::vector<int>& candidates, std::set<int>& helpers) {
  for (const std::string& pipe : {pipe_at(writer, 1), pipe_at(writer, 2)}) {
    for (const int pid : candidates) {
      if (!pipe.empty() && pipe_at(pid, 0) == pipe && helpers.insert(pid).second) {
        add_readers_of(pid, candidates, helpers);
      }
    }
  }
}

}  // namespace

std::set<int> helpers_of_trainers(const std::vector<int>& pids) {
  std::set<int> trainers;
  std::vector<int> loaders;
  std::vector<int> others;
  std::set<int> helpers = uv_parents_of(pids);
  for (const int pid : pids) {
    if (helpers.contains(pid)) {
      continue;
    }
    if (serves_a_data_loader(pid)) {
      loaders.push_back(pid);
    } else if (handles_sigterm(pid)) {
      trainers.insert(pid);
    } else if (!pipe_at(pid, 0).empty()) {
      others.push_back(pid);
    }
  }
  for (const int pid : loaders) {
    if (descends_from(pid, trainers)) {
      helpers.insert(pid);
    }
  }
  for (const int trainer : trainers) {
    add_readers_of(trainer, others, helpers);
  }
  return helpers;
}

}  // namespace jobq::workers
