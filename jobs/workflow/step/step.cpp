#include "jobs/workflow/step/step.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <iostream>

#include <jobq/task.hpp>

#include "base/text.hpp"
#include "jobs/workflow/step/artifacts.hpp"
#include "jobs/workflow/step/current_task.hpp"
#include "jobs/workflow/step/remote/remote.hpp"
#include "jobs/workflow/step/sidecars.hpp"
#include "jobs/workflow/step/values.hpp"

namespace jobq::step {
namespace {

using namespace std::chrono_literals;

constexpr Millis tick = 200ms;
/// For a `tee` behind the program to write its last lines.
constexpr Millis linger = 200ms;
/// For sidecars, and whatever else the program leaves running, from SIGTERM to SIGKILL.
constexpr Millis leftovers_grace = 5s;
/// After this, what survives SIGKILL is left to the worker.
constexpr Millis kill_patience = 5s;

/// Older versions of Onepanel use the second.
constexpr auto metrics_files =
    std::to_array<const char*>({"/mnt/tmp/sys-metrics.json", "/tmp/sys-metrics.json"});

/// Passes a program's stdout on, and keeps its end.
class Tee {
 public:
  Tee() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw_errno("make", "a pipe");
    }
    read_end_ = File(ends[0]);
    write_end_ = File(ends[1]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }

  [[nodiscard]] File take_write_end() { return std::move(write_end_); }
  /// Closed once all its writers are.
  [[nodiscard]] const File& read_end() const { return read_end_; }
  [[nodiscard]] const std::string& kept() const { return kept_; }

  /// Whether there was anything.
  bool pump() {
    std::array<char, 65536> buffer{};
    const ssize_t count = ::read(read_end_.descriptor(), buffer.data(), buffer.size());
    if (count == 0) {
      read_end_ = File();
    }
    if (count <= 0) {
      return false;
    }
    std::cout.write(buffer.data(), count).flush();
    kept_.append(buffer.data(), count);
    if (kept_.size() > 4 * most_value_bytes) {
      kept_.erase(0, kept_.size() - 2 * most_value_bytes);
    }
    return true;
  }

 private:
  File read_end_;
  File write_end_;
  std::string kept_;
};

/// The worker removes it however the step ends. It is on the same disk as the task's output.
fs::path make_scratch() {
  fs::path scratch = protocol_path("JQ_STAGING") / "step";
  fs::create_directories(scratch);
  fs::permissions(scratch, fs::perms::owner_all);
  return scratch;
}

Command prepare(const Step& step, Volumes& volumes, Sandbox& sandbox, const fs::path& scratch) {
  volumes.mount(step.main.mounts, sandbox);
  std::set<fs::path> outputs;
  for (const OutputArtifact& artifact : step.artifacts) {
    outputs.insert(sandbox.place(artifact.path));
    if (!artifact.remote.empty()) {
      check_destination(artifact, scratch);
    }
  }
  for (const OutputParameter& parameter : step.parameters) {
    outputs.insert(sandbox.place(parameter.path));
  }
  for (const fs::path& path : outputs) {
    sandbox.expect_output(path);
  }
  for (const InputArtifact& input : step.inputs) {
    give_input(input, sandbox, scratch);
  }
  return sandbox.command();
}

class Run {
 public:
  explicit Run(const Step& step)
      : step_(step),
        scratch_(make_scratch()),
        volumes_(step, scratch_ / "volumes"),
        sandbox_(Sandbox::make(step.main, scratch_ / "main")),
        command_(prepare(step, volumes_, *sandbox_, scratch_ / "remote")),
        sidecars_(step, volumes_, scratch_ / "sidecars") {}

  Outcome finish() {
    outcome_.claim_homes = volumes_.claim_homes();
    run_program();
    if (outcome_.stopped) {
      return outcome_;
    }
    sandbox_->check_start(outcome_.exit_code, children_);
    outcome_.result = as_result(stdout_.kept());
    take_metrics();
    take_artifacts();
    take_parameters();
    if (outcome_.exit_code == 0 && !missing_.empty()) {
      throw StepError("the step left no " + join(missing_, ", and no "));
    }
    if (outcome_.exit_code == 0 && !outcome_.artifacts.empty()) {
      send_artifacts();
      outcome_.copy_error = copy_outputs_on(step_, children_, scratch_ / "copy.log");
    }
    return outcome_;
  }

 private:
  void carry_output(Millis limit) {
    children_.wait(limit, stdout_.read_end().descriptor());
    stdout_.pump();
    sandbox_->relay_events();
    sidecars_.relay_events();
  }

  void carry_output_while(const std::function<bool()>& condition, Millis limit) {
    const auto end = std::chrono::steady_clock::now() + limit;
    while (condition() && std::chrono::steady_clock::now() < end) {
      carry_output(tick);
    }
  }

  void run_program() {
    sidecars_.start(children_);
    const pid_t program = children_.start(command_, stdout_.take_write_end().descriptor());
    while (!children_.status_of(program)) {
      sidecars_.tend(children_);
      carry_output(tick);
    }
    const int status = *children_.status_of(program);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM) {
      // Slurm and systemd signal processes one by one, so our own turn may be about to come.
      carry_output_while([&] { return !children_.asked_to_stop(); }, 1s);
    }
    outcome_.stopped = children_.asked_to_stop();
    outcome_.exit_code = outcome_.stopped ? 128 + SIGTERM : exit_code_of(status);
    // Bubblewrap dies of SIGTERM at once, while the program under it has its grace to save.
    while (outcome_.stopped && children_.any_left()) {
      carry_output(tick);
    }
    end_leftovers();
    while (!children_.any_left() && stdout_.pump()) {
    }
    sandbox_->relay_events();
  }

  void end_leftovers() {
    carry_output_while([&] { return static_cast<bool>(stdout_.read_end()); }, linger);
    if (children_.any_left()) {
      Children::signal_all(SIGTERM);
    }
    carry_output_while([&] { return children_.any_left(); }, leftovers_grace);
    carry_output_while(
        [&] {
          if (children_.any_left()) {
            Children::signal_all(SIGKILL);
          }
          return children_.any_left();
        },
        kill_patience);
  }

  /// Where on the host to find what the program left at a path that the file names.
  fs::path fetch(const std::string& written) {
    const fs::path path = sandbox_->place(written);
    sandbox_->fetch_output(path, children_);
    return sandbox_->layout().source_of(sandbox_->layout().resolve(path));
  }

  void take_metrics() {
    for (const char* path : metrics_files) {
      const fs::path file = fetch(path);
      try {
        if (fs::is_regular_file(file)) {
          if (step_.keeps_metrics) {
            outcome_.artifacts["sys-metrics"] =
                keep_output({.name = "sys-metrics", .path = path}, *sandbox_).value_or(Artifact());
          }
          outcome_.metrics = read_metrics(file);
          task::report({outcome_.metrics.begin(), outcome_.metrics.end()});
          return;
        }
      } catch (const std::runtime_error& error) {
        tell(std::string(path) + R"( is not a list like [{"name": "loss", "value": 0.3}]: )" +
             error.what());
      }
    }
  }

  void take_artifacts() {
    for (const OutputArtifact& output : step_.artifacts) {
      fetch(output.path);
      if (const std::optional<Artifact> artifact = keep_output(output, *sandbox_)) {
        outcome_.artifacts[output.name] = *artifact;
      } else if (!output.optional) {
        missing_.push_back(quote(output.path) + " for the artifact " + quote(output.name) +
                           " (if it need not, mark that optional)");
      }
    }
  }

  void send_artifacts() const {
    for (const OutputArtifact& output : step_.artifacts) {
      if (const auto kept = outcome_.artifacts.find(output.name);
          !output.remote.empty() && kept != outcome_.artifacts.end()) {
        send_remote(output, protocol_path("JQ_OUTPUT") / kept->second.path, scratch_ / "remote");
      }
    }
  }

  void take_parameters() {
    std::size_t room = most_value_bytes;
    for (const OutputParameter& output : step_.parameters) {
      const std::optional<std::string> value =
          read_parameter(fetch(output.path), output.name, room);
      if (value || output.fallback) {
        outcome_.parameters[output.name] = value ? *value : *output.fallback;
      } else {
        missing_.push_back("file " + quote(output.path) + " for the parameter " +
                           quote(output.name) + " (if it need not, give that a default)");
      }
    }
  }

  const Step& step_;
  fs::path scratch_;
  Volumes volumes_;
  std::unique_ptr<Sandbox> sandbox_;
  Command command_;
  Sidecars sidecars_;
  /// After all that may take long, so that until then SIGTERM simply ends the process.
  Children children_;
  Tee stdout_;
  Outcome outcome_;
  Words missing_;
};

}  // namespace

Outcome run(const Step& step) {
  try {
    return Run(step).finish();
  } catch (const fs::filesystem_error& error) {
    throw StepError(describe(error));
  }
}

}  // namespace jobq::step
