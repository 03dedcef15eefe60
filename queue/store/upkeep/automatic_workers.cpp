#include "queue/store/upkeep/automatic_workers.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <format>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "queue/store/pools/pools.hpp"
#include "queue/store/read/workers.hpp"
#include "queue/store/runs/light_tasks.hpp"

namespace jobq::store {
namespace {

bool has_default_worker(Store& store) {
  return std::ranges::any_of(
             independent_workers(store),
             [](const WorkerRecord& worker) { return worker.capacity.pool == default_pool; }) ||
         find_pool(store.database(), std::string(default_pool));
}

bool has_light_worker(Store& store) {
  return !is_light_task_due(store.database()) || !independent_workers(store).empty();
}

void start_unless(bool (*is_served)(Store&), Store& store, Millis linger,
                  const std::vector<std::string>& options) {
  if (is_served(store)) {
    return;
  }
  // Two workers would each hand out all of the host's CPUs.
  const File lock = File::open(store.paths().local() / "worker.lock", O_RDWR | O_CREAT);
  TEMP_FAILURE_RETRY(::flock(lock.descriptor(), LOCK_EX));
  if (is_served(store)) {
    return;
  }
  const fs::path log_path = store.paths().local() / "worker.log";
  const File log = File::open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  const File no_input = File::open("/dev/null", O_RDONLY);
  std::vector<std::string> command = {bin_folder() / "jq-worker", "--queue",
                                      store.paths().database(), "--linger",
                                      std::format("{}ms", linger.count())};
  command.insert(command.end(), options.begin(), options.end());
  const Subprocess worker(
      command, {.descriptors = {no_input.descriptor(), log.descriptor(), log.descriptor()},
                .closes_others = true,
                .isolation = Subprocess::Isolation::own_session});
  while (!is_served(store)) {
    if (const auto end = worker.wait(Millis(2))) {
      if (end->status == 0) {
        return;  // It has done the work already.
      }
      throw UserError("cannot start a worker: " +
                      std::string(trim(read_file(log_path).value_or(""))));
    }
  }
}

}  // namespace

void provide_default_worker(Store& store, Millis linger) {
  start_unless(has_default_worker, store, linger, {});
}

void provide_light_worker(Store& store, Millis linger) {
  start_unless(has_light_worker, store, linger,
               {"--pool", "light-tasks", "--cpus", "1", "--devices", "none"});
}

}  // namespace jobq::store
