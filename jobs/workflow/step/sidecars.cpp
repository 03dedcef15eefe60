#include "jobs/workflow/step/sidecars.hpp"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include <jobq/task.hpp>

#include "base/text.hpp"
#include "jobs/workflow/step/current_task.hpp"
#include "jobs/workflow/step/names.hpp"
#include "jobs/workflow/step/ports.hpp"
#include "jobs/workflow/step/values.hpp"

namespace jobq::step {
namespace {

using namespace std::chrono_literals;

/// How far above its port TensorBoard and Jupyter look for a free one.
constexpr int port_search = 100;

/// It serves people, who are told its port. Any other may serve the step, which knows only one.
bool may_take_another_port(const Sidecar& sidecar) {
  const Container& container = sidecar.container;
  const std::pair<std::string, std::string> interactive{"ONEPANEL_INTERACTIVE_SIDECAR", "true"};
  const std::string line = join(container.command, " ") + " " + join(container.args, " ");
  return std::ranges::count(container.env, interactive) > 0 ||
         line.find("tensorboard") != std::string::npos;
}

void announce(const Sidecar& sidecar, const Port& port, int number) {
  std::string name = port.name.empty() ? sidecar.name : port.name;
  if (port.name.empty() && sidecar.ports.size() > 1) {
    name += "-" + std::to_string(port.number);
  }
  task::port(plain_name(name), number);
}

File await_port(int port) {
  File reservation = reserve_port(port);
  if (!reservation) {
    tell("waiting for port " + std::to_string(port) + ", which another step on this host has");
  }
  while (!reservation) {
    std::this_thread::sleep_for(200ms);
    reservation = reserve_port(port);
  }
  // The sidecar of a step that was killed may outlast it by a moment.
  for (int looks = 0; is_listened_on(port); ++looks) {
    if (looks == 10) {
      throw StepError("a sidecar needs port " + std::to_string(port) +
                      ", which another program on this host has; end that, or use another port");
    }
    std::this_thread::sleep_for(200ms);
  }
  return reservation;
}

}  // namespace

Sidecars::Sidecars(const Step& step, Volumes& volumes, const fs::path& scratch) {
  for (const Sidecar& sidecar : step.sidecars) {
    const fs::path folder = scratch / std::to_string(&sidecar - step.sidecars.data());
    std::vector<VolumeMount> mounts = step.main.mounts;
    mounts.insert(mounts.end(), sidecar.container.mounts.begin(), sidecar.container.mounts.end());
    Running running{
        .sidecar = &sidecar,
        .sandbox = Sandbox::make(sidecar.container, folder),
        .log = protocol_path("JQ_OUTPUT") / "sidecars" / (plain_name(sidecar.name) + ".log")};
    volumes.mount(mounts, *running.sandbox);
    try {
      running.command = running.sandbox->command();
      running_.push_back(std::move(running));
    } catch (const std::runtime_error& error) {
      tell("going on without the sidecar " + quote(sidecar.name) + ": " + error.what());
    }
  }
  reserve_ports();
}

void Sidecars::reserve_ports() {
  // In order, so that no two steps wait for each other.
  std::map<int, bool> is_needed;
  for (const Running& running : running_) {
    for (const Port& port : running.sidecar->ports) {
      is_needed[port.number] |= !may_take_another_port(*running.sidecar);
    }
  }
  for (const auto& [port, needed] : is_needed) {
    if (needed) {
      reserved_[port] = await_port(port);
    } else if (File reservation = reserve_port(port); reservation && !is_listened_on(port)) {
      reserved_[port] = std::move(reservation);
    }
  }
}

void Sidecars::start(Children& children) {
  started_at_ = next_look_ = std::chrono::steady_clock::now();
  for (Running& running : running_) {
    fs::create_directories(running.log.parent_path());
    const File log = File::open(running.log, O_WRONLY | O_CREAT | O_APPEND);
    running.pid = children.start(running.command, log.descriptor(), log.descriptor());
    for (const Port& port : running.sidecar->ports) {
      if (reserved_.contains(port.number)) {
        announce(*running.sidecar, port, port.number);
      }
    }
    if (may_take_another_port(*running.sidecar)) {
      running.awaited = running.sidecar->ports;
    }
  }
}

void Sidecars::look_for_ports(Running& running) {
  std::set<int> open = ports_of_descendants(running.pid);
  std::erase_if(running.awaited, [&](const Port& port) {
    const auto taken = open.lower_bound(port.number);
    if (taken == open.end() || *taken > port.number + port_search) {
      return false;
    }
    announce(*running.sidecar, port, *taken);
    open.erase(taken);
    return true;
  });
}

void Sidecars::tend(const Children& children) {
  const auto now = std::chrono::steady_clock::now();
  const bool is_time_to_look = now >= next_look_;
  if (is_time_to_look) {
    next_look_ =
        now + 200ms + (now - started_at_) / 10;  // Ever more rarely, as it reads all /proc.
  }
  for (Running& running : running_) {
    if (running.pid == 0) {
      continue;
    }
    if (const std::optional<int> status = children.status_of(running.pid)) {
      running.pid = 0;
      if (*status != 0 && !children.asked_to_stop()) {
        tell("going on without the sidecar " + quote(running.sidecar->name) +
             ", which ended with " + describe_end(exit_code_of(*status), running.log));
      }
    } else if (is_time_to_look && !running.awaited.empty()) {
      look_for_ports(running);
    }
  }
}

void Sidecars::relay_events() {
  for (const Running& running : running_) {
    running.sandbox->relay_events();
  }
}

}  // namespace jobq::step
