#include "provisioners/machine_connection.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <list>
#include <mutex>
#include <thread>

#include "base/errors.hpp"
#include "base/flag.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "provisioners/bootstrap/bundles.hpp"
#include "provisioners/bootstrap/install.hpp"
#include "provisioners/bootstrap/libtorch.hpp"
#include "provisioners/bootstrap/machine_folder.hpp"
#include "provisioners/bootstrap/passed_environment.hpp"
#include "provisioners/bootstrap/scripts.hpp"
#include "queue/protocol/remote_shell.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;

constexpr Millis first_pause = 250ms;
constexpr Millis longest_pause = 10s;
constexpr Millis first_hopeless_pause = 5s;
constexpr Millis longest_hopeless_pause = 5min;
/// A connection that lasted this long was a success, however it ended.
constexpr Millis steady = 5s;

void wait_for_any(const std::vector<int>& descriptors) {
  std::vector<pollfd> watched;
  watched.reserve(descriptors.size());
  for (const int descriptor : descriptors) {
    watched.push_back({.fd = descriptor, .events = POLLIN});
  }
  TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1));
}

/// The processes that carry a worker's two pipes. The bytes pass straight between them.
struct Pipes {
  std::list<ShellSession> sessions;
  std::list<workers::ChildProcess> servers;

  [[nodiscard]] std::vector<workers::ChildProcess*> processes() {
    std::vector<workers::ChildProcess*> all;
    for (workers::ChildProcess& server : servers) {
      all.push_back(&server);
    }
    for (ShellSession& session : sessions) {
      all.push_back(&session.process());
    }
    return all;
  }

  [[nodiscard]] bool has_broken() {
    return std::ranges::any_of(processes(), [](auto* one) { return one->wait(0ms).has_value(); });
  }

  /// When one end of a pipe fails, the other only notices that, and exits 0.
  [[nodiscard]] std::string why_broken() {
    for (workers::ChildProcess* process : processes()) {
      if (process->wait(50ms).value_or(0) != 0 && !process->complaint().empty()) {
        return "the connection was lost: " + process->complaint();
      }
    }
    const bool has_hung_up = std::ranges::any_of(
        sessions, [](ShellSession& session) { return session.process().wait(0ms) == 0; });
    return has_hung_up ? "its worker has ended, or has hung up" : "the connection was lost";
  }
};

}  // namespace

class MachineConnection::Thread {
 public:
  Thread(storage::QueuePaths queue, ProvisionerContext context, MachineId machine, Access access)
      : queue_(std::move(queue)),
        context_(std::move(context)),
        machine_(machine),
        access_(std::move(access)),
        thread_([this](const std::stop_token& hang_up) { run(hang_up); }) {}

  [[nodiscard]] Status status() const {
    const std::scoped_lock lock(mutex_);
    Status status = status_;
    status.ends_itself = ends_itself_;
    return status;
  }

  void retire() {
    const std::scoped_lock lock(mutex_);
    if (!retiring_.exchange(true)) {
      status_ = {};  // What kept a worker from starting no longer matters.
      alarm_.raise();
    }
  }

 private:
  void report(Status status) {
    const std::scoped_lock lock(mutex_);
    status_ = std::move(status);
  }

  void run(const std::stop_token& hang_up) {
    const std::stop_callback on_hang_up(hang_up, [this] { alarm_.raise(); });
    for (Millis pause = 0ms; !hang_up.stop_requested() && !status().is_retired;) {
      if (alarm_.await(pause)) {
        alarm_.lower();
      }
      if (hang_up.stop_requested()) {
        return;
      }
      attached_at_.reset();
      try_once(hang_up);
      if (status().is_hopeless && !retiring_) {
        pause = std::clamp(2 * pause, first_hopeless_pause, longest_hopeless_pause);
      } else if (attached_at_ && system_clock().uptime() - *attached_at_ > steady) {
        pause = 0ms;
      } else {
        pause = std::clamp(2 * pause, first_pause, longest_pause);
      }
    }
  }

  void try_once(const std::stop_token& hang_up) {
    const auto fail = [this, was_retiring = retiring_.load()](Status status) {
      const std::scoped_lock lock(mutex_);
      // A try that `retire` has overtaken must not bring back the trouble that it cleared.
      status_ = was_retiring == retiring_ ? std::move(status) : Status{};
    };
    try {
      connect_either_way(hang_up);
    } catch (const Interrupted&) {
      return;  // The trouble of the last try stays in view until one has succeeded.
    } catch (const HopelessError& error) {
      fail({.trouble = error.what(), .is_hopeless = true});
    } catch (const UserError& error) {
      fail({.trouble = error.what(), .is_hopeless = true});
    } catch (const std::exception& error) {
      fail({.trouble = error.what(), .is_hopeless = is_shut_out(error.what())});
    }
  }

  /// A rented machine refuses logins as it boots.
  [[nodiscard]] bool is_shut_out(std::string_view trouble) const {
    return !context_.pool.ssh.hosts.empty() && protocol::is_refused_login(trouble);
  }

  /// The usual way is the faster, so each try begins with it.
  void connect_either_way(const std::stop_token& hang_up) {
    std::string trouble;
    for (const auto* shell : {&access_.shell, &access_.fallback_shell}) {
      try {
        shell_ = *shell;
        connect(hang_up);
        return;
      } catch (const HopelessError&) {
        throw;
      } catch (const MachineError& error) {
        if (attached_at_ || access_.fallback_shell.empty()) {
          throw;
        }
        trouble += std::format("{}{}", trouble.empty() ? "" : "; the other way: ", error.what());
      }
    }
    throw MachineError(trouble);
  }

  void connect(const std::stop_token& hang_up) {
    Pipes pipes;
    bool is_outdated = false;
    unsent_.reset();
    ShellSession& first = open(pipes.sessions, {alarm_.descriptor()});
    if (!retiring_) {
      ask_about_own_key(first);
      is_outdated = prepare(first, pipes);
    } else if (clear_away(first)) {
      return;
    } else {
      open(pipes.sessions, {alarm_.descriptor()});
    }
    attach(pipes);

    std::vector<int> interrupts{alarm_.descriptor()};
    for (const workers::ChildProcess* process : pipes.processes()) {
      interrupts.push_back(process->end_descriptor());
    }
    if (unsent_) {
      send_the_rest(*unsent_, interrupts);
    }
    if (!is_outdated && !retiring_) {
      wait_for_any(interrupts);
      if (pipes.has_broken()) {
        throw MachineError(pipes.why_broken());
      }
    }
    alarm_.lower();
    if (!hang_up.stop_requested()) {
      stop_worker(std::move(interrupts));
    }
  }

  ShellSession& open(std::list<ShellSession>& sessions, std::vector<int> interrupts) const {
    const Environment& own = context_.environment;
    return sessions.emplace_back(
        shell_, access_.has_programs ? local_worker_environment(own) : login_environment(own),
        machine_prelude(context_, machine_, access_), std::move(interrupts));
  }

  void ask_about_own_key(ShellSession& session) {
    if (has_doubtful_keys(context_.pool)) {
      const bool has_mark = !session.run("[ ! -e ~/.jobq-ends-itself ] || echo yes").empty();
      const std::scoped_lock lock(mutex_);
      ends_itself_ = has_mark;
    }
  }

  /// Has a worker listen. True if it is one from before an upgrade or a change of settings.
  bool prepare(ShellSession& session, Pipes& pipes) {
    const WorkerSetup& setup = context_.pool.worker;
    Bundles bundles;
    ProgramPlaces places{.worker = sh_word(bin_folder().parent_path().native()),
                         .jobs = setup.jobs_prefix.empty() ? "" : sh_path(setup.jobs_prefix)};
    const auto use = [&](std::shared_ptr<const Bundle> bundle) {
      places.bundles.push_back(bundles.emplace_back(std::move(bundle))->name);
      return R"("$root"/programs/)" + places.bundles.back();
    };
    if (!access_.has_programs) {
      places.worker = use(worker_bundle(queue_, context_));
    }
    if (!access_.has_programs && places.jobs.empty()) {
      if (!loads_pinned_libtorch()) {
        places.jobs =
            setup.send_jobs ? use(program_bundle(queue_, "jobs", bin_folder() / "jq-job")) : "";
      } else if (setup.send_jobs) {
        places.jobs = places.worker;
        places.libtorch = use(libtorch_bundle(queue_, ask_for_build(session))) + "/torch";
      }
    }
    std::shared_ptr<const Bundle> uv;
    if (!access_.has_programs) {
      places.uv = find_uv(session);
      if (places.uv.empty()) {
        uv = program_bundle(queue_, "uv", fs::canonical(share_folder() / "uv"));
        places.uv = use(uv) + "/bin/uv";
      }
    }
    for (const auto& bundle : register_use(bundles, session)) {
      if (bundle == uv) {
        unsent_ = uv;
      } else {
        install(*bundle, session);
      }
    }
    open(pipes.sessions, {alarm_.descriptor()});  // It connects while the worker starts.
    return std::ranges::count(session.run(start_up_script(context_.pool, access_, places)),
                              "outdated") > 0;
  }

  /// As a word for sh. Empty if it has none.
  std::string find_uv(ShellSession& session) const {
    const bool may_see_ours = access_.starts_worker || context_.pool.worker.shared_home;
    const fs::path ours = may_see_ours ? share_folder() / "uv" : "";
    const std::vector<std::string> found = session.run("find_uv " + sh_word(ours.native()));
    return !found.empty() && found.back().starts_with('/') ? sh_word(found.back()) : "";
  }

  /// The worker is at work meanwhile, and is of use without it.
  void send_the_rest(const Bundle& bundle, const std::vector<int>& interrupts) {
    try {
      std::list<ShellSession> sessions;
      install(bundle, open(sessions, interrupts));
    } catch (const HopelessError& error) {
      report({.trouble = std::string("it lacks uv: ") + error.what()});
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the caller sees the cause too.
    }
  }

  /// Which build of LibTorch suits the machine's GPUs.
  std::string ask_for_build(ShellSession& session) const {
    if (context_.pool.worker.devices == "none") {
      return "cpu";
    }
    const std::string script = sh_word(read_file(libtorch_script()).value_or(""));
    return join(session.run("sh -c " + script + " sh choose </dev/null"), " ");
  }

  void attach(Pipes& pipes) {
    const std::vector<std::string> serve{bin_folder() / "jobq", "--queue",
                                         queue_.database(),     "serve",
                                         "--machine",           std::to_string(machine_)};
    for (ShellSession& session : pipes.sessions) {
      const File socket = session.hand_over(pipes.servers.empty() ? "attach" : "attach --files");
      pipes.servers.emplace_back(serve, socket, login_environment(context_.environment));
    }
    attached_at_ = system_clock().uptime();
    report({});
  }

  /// The pipes end with the worker, which interrupts this. The next connection sees what is left.
  void stop_worker(std::vector<int> interrupts) {
    std::list<ShellSession> sessions;
    open(sessions, std::move(interrupts)).run(retiring_ ? "stop_worker" : "stop_worker_when_idle");
  }

  /// False if a worker runs, which has to deliver first.
  bool clear_away(ShellSession& session) {
    const bool is_gone = std::ranges::count(session.run("clear_away"), "gone") > 0;
    if (is_gone) {
      report({.is_retired = true});
    }
    return is_gone;
  }

  const storage::QueuePaths queue_;
  const ProvisionerContext context_;
  const MachineId machine_;
  const Access access_;
  /// That of `access_` which is being tried.
  std::vector<std::string> shell_;
  /// Raised when the thread is to hang up or to retire the worker.
  const Flag alarm_;
  std::atomic<bool> retiring_ = false;
  std::optional<Millis> attached_at_;
  /// uv, which most tasks can start without.
  std::shared_ptr<const Bundle> unsent_;
  mutable std::mutex mutex_;
  Status status_;
  std::optional<bool> ends_itself_;
  std::jthread thread_;
};

MachineConnection::MachineConnection(const storage::QueuePaths& queue,
                                     const ProvisionerContext& context, MachineId machine,
                                     Access access)
    : thread_(std::make_unique<Thread>(queue, context, machine, std::move(access))) {}

MachineConnection::~MachineConnection() = default;

MachineConnection::Status MachineConnection::status() const {
  return thread_->status();
}

void MachineConnection::retire() {
  thread_->retire();
}

}  // namespace jobq::provisioners
