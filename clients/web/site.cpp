#include "clients/web/site.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>
#include <variant>

#include "base/command_line/arguments.hpp"
#include "base/errors.hpp"
#include "base/processes.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/web/pages/pages.hpp"
#include "clients/web/templates.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::web {
namespace {

using namespace std::chrono_literals;

enum class Access : std::uint8_t {
  open,
  token,
  /// With the token, and by POST.
  action
};

struct Route {
  /// `#` stands for an id.
  std::string_view path;
  Access access;
  std::variant<Page (*)(const Visit&), Data (*)(const Visit&), HttpResponse (*)(const Visit&)> make;
};

constexpr auto routes = std::to_array<Route>({
    {"/", Access::token, tasks_page},
    {"/tasks/#", Access::token, task_page},
    {"/tasks/#/rounds", Access::token, rounds_page},
    {"/groups", Access::token, groups_page},
    {"/group", Access::token, group_page},
    {"/workers", Access::token, workers_page},
    {"/probes/#", Access::token, probe_page},
    {"/metrics", Access::open, prometheus_metrics},
    {"/api/curves", Access::token, curves},
    {"/api/tasks/#/trials", Access::token, sweep_trials},
    {"/api/tasks/#/log", Access::token, log_window},
    {"/api/probes/#", Access::token, probe_answer},
    {"/api/tasks/#/cancel", Access::action, cancel_task},
    {"/api/tasks/#/stop", Access::action, stop_task},
    {"/api/tasks/#/requeue", Access::action, requeue_task},
    {"/api/tasks/#/retry", Access::action, retry_task},
    {"/api/tasks/#/stack", Access::action, ask_for_stack},
    {"/api/tasks/#/flame", Access::action, ask_for_flame},
});

/// Each name with its bytes.
constexpr auto assets = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "assets.inc"
});

class HttpError : public std::runtime_error {
 public:
  HttpError(int code, const std::string& message) : std::runtime_error(message), status(code) {}

  int status;
};

int status_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const HttpError*>(&error)) {
    return refusal->status;
  }
  if (dynamic_cast<const UserError*>(&error)) {
    return dynamic_cast<const UsageError*>(&error) ? 400 : 409;
  }
  return dynamic_cast<const BusyError*>(&error) ? 503 : 500;
}

std::string title_of_error(int status) {
  if (status == 401) {
    return "Locked";
  }
  return status == 404 ? "Not found" : "This page cannot be shown";
}

/// The route, and the id in the path if it has one.
std::pair<const Route&, std::int64_t> find_route(const HttpRequest& request) {
  std::vector<std::string> steps = split(request.url.path, '/');
  if (steps.size() > 2 && steps.back().empty()) {
    steps.pop_back();
  }
  std::int64_t id = 0;
  for (std::string& step : steps) {
    if (const std::optional<std::int64_t> number = read_integer(step)) {
      id = *number;
      step = "#";
    }
  }
  const auto* found = std::ranges::find(routes, join(steps, "/"), &Route::path);
  if (found == routes.end()) {
    throw HttpError(404, "there is no page at " + quote(request.url.path));
  }
  if (request.is_post != (found->access == Access::action)) {
    throw HttpError(405, request.is_post ? "this takes GET" : "this takes POST");
  }
  return {*found, id};
}

/// It changes with any asset, so that browsers may keep them for ever.
const std::string& assets_folder() {
  static const std::string folder = [] {
    std::string all;
    for (const auto& [name, bytes] : assets) {
      all += bytes;
    }
    return "/assets/" + std::to_string(std::hash<std::string>()(all)) + '/';
  }();
  return folder;
}

std::optional<HttpResponse> find_asset(const std::string& path) {
  for (const auto& [name, bytes] : assets) {
    if (path == assets_folder() + std::string(name)) {
      const char* text_type = path.ends_with(".js") ? "text/javascript" : "text/css";
      return HttpResponse{.type = path.ends_with(".svg") ? "image/svg+xml" : text_type,
                          .body = std::string(bytes),
                          .is_constant = true};
    }
  }
  return std::nullopt;
}

/// Turns what a route has made into a response.
struct Finisher {
  const storage::QueuePaths& paths;
  bool has_token;

  HttpResponse operator()(HttpResponse response) const { return response; }

  HttpResponse operator()(const Data& data) const {
    return {.type = "application/json",
            .body = data.dump(-1, ' ', false, Data::error_handler_t::replace)};
  }

  HttpResponse operator()(Page page) const {
    page.data["site"] = {{"title", page.title},
                         {"section", page.section},
                         {"assets", assets_folder()},
                         {"queue", has_token ? host_name() + ":" + paths.database().string() : ""},
                         {"now", system_clock().now().time_since_epoch().count()},
                         {"has_token", has_token}};
    return {.type = "text/html; charset=utf-8", .body = render(page.file, std::move(page.data))};
  }
};

HttpResponse route(const storage::QueuePaths& paths, bool has_token, const HttpRequest& request) {
  if (std::optional<HttpResponse> asset = find_asset(request.url.path)) {
    return std::move(*asset);
  }
  const auto [found, id] = find_route(request);
  if (found.access != Access::open && !has_token) {
    throw HttpError(401, "this needs the token that 'jq web' printed when it started");
  }
  // Opening it would make another.
  if (!fs::exists(paths.database())) {
    throw HttpError(503, "the queue " + quote(paths.database().string()) + " has been removed");
  }
  store::Store store(paths, {.limit = 10s});
  if (found.path.find("/tasks/#") != std::string_view::npos) {
    try {
      store::read_task(store, id);
    } catch (const UsageError& error) {
      throw HttpError(404, error.what());
    }
  }
  const Visit visit{.store = store, .url = request.url, .id = id, .has_token = has_token};
  return std::visit([&](auto make) { return Finisher{paths, has_token}(make(visit)); }, found.make);
}

}  // namespace

HttpResponse answer(const storage::QueuePaths& paths, const Guard& guard,
                    const HttpRequest& request) {
  if (const std::optional<std::string> objection = guard.objection(request)) {
    return {.status = 403, .body = *objection + '\n'};
  }
  try {
    return route(paths, guard.has_token(request), request);
  } catch (const std::exception& error) {
    const int status = status_of(error);
    HttpResponse response{.body = printable_lines(error.what()) + '\n'};
    if (!request.url.path.starts_with("/api/") && request.url.path != "/metrics") {
      response = Finisher{paths, guard.has_token(request)}(
          Page{.file = status == 401 ? "locked.html" : "error.html",
               .title = title_of_error(status),
               .data = {{"message", error.what()}}});
    }
    response.status = status;
    return response;
  }
}

}  // namespace jobq::web
