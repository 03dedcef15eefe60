#pragma once

#include <cstdint>
#include <string>

#include "clients/web/data.hpp"
#include "clients/web/http.hpp"
#include "queue/store/store.hpp"

// What the routes of site.cpp lead to. A bad value in the address throws UsageError.

namespace jobq::web {

struct Visit {
  store::Store& store;
  const Url& url;
  /// The one in the path. That of a task has been checked.
  std::int64_t id = 0;
  /// Only /metrics is reached without it.
  bool has_token = false;
};

struct Page {
  /// In templates/.
  std::string file;
  /// Which link of the top bar it is under.
  std::string section;
  std::string title;
  Data data;
};

Page tasks_page(const Visit& visit);
Page task_page(const Visit& visit);
Page rounds_page(const Visit& visit);
Page groups_page(const Visit& visit);
Page group_page(const Visit& visit);
Page workers_page(const Visit& visit);
Page probe_page(const Visit& visit);

HttpResponse prometheus_metrics(const Visit& visit);

// JSON for the pages' scripts.
Data curves(const Visit& visit);
Data sweep_trials(const Visit& visit);
Data log_window(const Visit& visit);
Data probe_answer(const Visit& visit);
Data cancel_task(const Visit& visit);
Data stop_task(const Visit& visit);
Data requeue_task(const Visit& visit);
Data retry_task(const Visit& visit);
Data ask_for_stack(const Visit& visit);
Data ask_for_flame(const Visit& visit);

}  // namespace jobq::web
