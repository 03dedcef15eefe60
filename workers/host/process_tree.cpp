#include "workers/host/process_tree.hpp"

#include <set>
#include <sstream>

#include "base/file.hpp"
#include "workers/host/warm_name.hpp"

namespace jobq::workers {

// Walks down from `root` where the kernel lists children, since reading all of /proc several times
// a second for each task would keep a large host busy.
std::vector<int> find_descendants(int root) {
  static const bool lists_children = fs::exists("/proc/thread-self/children");
  if (!lists_children) {
    return descendants_of({root}, all_processes());
  }
  std::set<int> found;
  for (std::vector<int> parents{root}; !parents.empty();) {
    const int parent = parents.back();
    parents.pop_back();
    std::error_code gone;
    for (fs::directory_iterator thread("/proc/" + std::to_string(parent) + "/task", gone), end;
         !gone && thread != end; thread.increment(gone)) {
      std::istringstream children(
          read_process_file(parent, "task" / thread->path().filename() / "children"));
      for (int child = 0; children >> child;) {
        if (found.insert(child).second) {
          parents.push_back(child);
        }
      }
    }
  }
  return {found.begin(), found.end()};
}

std::vector<ProcessStatus> processes_of_run(int first) {
  const std::optional<ProcessStatus> leader = process_status(first);
  if (!leader || leader->zombie) {
    return {};
  }
  // If the keeper has died, the parent is a process such as init, whose children are not ours.
  const bool has_keeper = leader->parent == leader->session;
  std::vector<ProcessStatus> processes{*leader};
  for (const int pid : find_descendants(has_keeper ? leader->parent : first)) {
    const std::optional<ProcessStatus> process = process_status(pid);
    if (process && pid != first && !is_warm_process(pid)) {
      processes.push_back(*process);
    }
  }
  return processes;
}

}  // namespace jobq::workers
