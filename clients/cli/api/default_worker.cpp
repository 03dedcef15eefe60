#include "clients/cli/api/default_worker.hpp"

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

namespace jobq::cli::api {
namespace {

bool is_served(store::Store& store) {
  return std::ranges::any_of(store::independent_workers(store),
                             [](const store::WorkerRecord& worker) {
                               return worker.capacity.pool == default_pool;
                             }) ||
         store::find_pool(store.database(), std::string(default_pool));
}

}  // namespace

void provide_default_worker(store::Store& store, Millis linger) {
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
  const Subprocess worker(
      {bin_folder() / "jq-worker", "--queue", store.paths().database(), "--linger",
       std::format("{}ms", linger.count())},
      {.descriptors = {no_input.descriptor(), log.descriptor(), log.descriptor()},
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

}  // namespace jobq::cli::api
