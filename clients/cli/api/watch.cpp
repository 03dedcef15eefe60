#include "clients/cli/api/watch.hpp"

#include <algorithm>
#include <thread>

#include "base/terminal/console.hpp"
#include "base/terminal/script_output.hpp"
#include "base/units.hpp"
#include "clients/cli/api/requests.hpp"
#include "clients/cli/follow/waiter.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/storage/bell.hpp"
#include "queue/store/read/endings.hpp"
#include "queue/store/upkeep/automatic_workers.hpp"

namespace jobq::cli::api {
namespace {

using namespace std::chrono_literals;
using Stopwatch = std::chrono::steady_clock;

void tell(const std::string& warning) {
  print_json(json_object({{"warning", JsonValue::string(warning)}}));
}

void take_request(const JsonValue& request, store::Store& store, store::Watch& watch) {
  std::vector<TaskId> ids;
  if (const JsonValue* tasks = request.find("tasks")) {
    for (const JsonValue& id : tasks->items) {
      ids.push_back(read_task_id(id.text));
    }
  }
  std::ranges::sort(ids);
  watch.add(ids);
  if (const JsonValue* linger = request.find("linger");
      linger && store::awaits_default_pool(store, ids)) {
    try {
      store::provide_default_worker(store, parse_duration(linger->text));
    } catch (const UserError& error) {
      tell(error.what());
    }
  }
}

/// Returns when it has had nothing to watch for a while.
void watch_while_busy(store::Store& store, Requests& requests) {
  const storage::BellListener bell(store.paths().task_bell());
  store::Watch watch(store, std::vector<TaskId>());
  StandstillCheck standstill(store, watch);
  while (!requests.have_ended()) {
    if (store.database().has_moved()) {
      throw UserError("the queue has been removed or replaced");
    }
    while (requests.wait(0ms)) {
      take_request(parse_json(requests.take()), store, watch);
    }
    bell.clear();
    const Stopwatch::time_point start = Stopwatch::now();
    const std::vector<store::ViewRow> endings = store::take_endings(store, watch);
    const Stopwatch::duration spent = Stopwatch::now() - start;
    for (const store::ViewRow& ending : endings) {
      print_json(ending.json);
    }
    standstill.look(tell);
    if (watch.size() == 0) {
      if (!requests.wait(longest_open_rest)) {
        return;
      }
    } else {
      // A lone end is seen at once, and thousands a second take a fifth of a core at most.
      std::this_thread::sleep_for(std::min<Stopwatch::duration>(4 * spent, 100ms));
      requests.wait(bell.file() ? 1s : storage::BellListener::deaf_interval,
                    bell.file().descriptor());
    }
  }
}

}  // namespace

void watch_tasks(const Context& context) {
  for (Requests requests; requests.wait();) {
    watch_while_busy(Context(context).store(), requests);
  }
}

}  // namespace jobq::cli::api
