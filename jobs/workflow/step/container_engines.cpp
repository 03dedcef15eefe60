// Runs a step in its image, by the worker's --container-command.

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <random>

#include "base/container_engine.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/current_task.hpp"
#include "jobs/workflow/step/sandbox.hpp"
#include "jobs/workflow/step/values.hpp"

namespace jobq::step {
namespace {

using Kind = Layout::Kind;

/// The exit code of `cp` does not tell a missing file from a full disk. Versions word it
/// differently.
bool means_missing(const std::string& complaint) {
  return std::ranges::any_of(
      std::array{"not find", "not be found", "o such "},
      [&](const char* words) { return complaint.find(words) != std::string::npos; });
}

class Engine : public Sandbox {
 protected:
  Engine(const Container& written, const fs::path& scratch, ContainerEngine engine)
      : Sandbox(written, scratch, scratch / "overlay/upper", "/"), engine_(std::move(engine)) {
    if (written.image.empty() || written.image.starts_with('-')) {
      throw StepError("this worker runs steps in containers, and " + quote(written.image) +
                      " is no image; give the step an 'image'");
    }
  }

  [[nodiscard]] const ContainerEngine& engine() const { return engine_; }

  [[nodiscard]] Command engine_command(const Words& words) const {
    Command command{.words = engine_.program(), .environment = worker_environment()};
    append(command.words, words);
    return command;
  }

  [[nodiscard]] Words gpu_options() const {
    return engine_.gpu_options(nonempty_parts(variable("CUDA_VISIBLE_DEVICES"), ','));
  }

  [[nodiscard]] bool is_in_image(const fs::path& path) {
    return layout().mount_of(path).first == "/";
  }

  /// What lies in the layout's root reaches the container only by a mount of its own.
  void share(const fs::path& path) {
    if (is_in_image(path)) {
      layout().mount(path, {.source = layout().source_of(path)});
    }
  }

  /// The image has its own PATH and the like, so of the task's variables only the protocol's pass.
  Environment variables() {
    Environment passed{{"JQ_EVENTS", start_relay()}};
    for (const char* name :
         {"JQ_TASK", "JQ_ATTEMPT", "JQ_CPUS", "OMP_NUM_THREADS", "PYTHONUNBUFFERED"}) {
      passed[name] = variable(name);
    }
    for (const char* name : {"JQ_OUTPUT", "JQ_STAGING", "JQ_CHECKPOINT"}) {
      if (const std::string path = variable(name); !path.empty()) {
        // Made here, or the engine makes the mount point, and as root.
        fs::create_directories(layout().source_of(alias_of(path)));
        layout().mount(alias_of(path), {.source = path, .kind = Kind::host});
        passed[name] = alias_of(path);
      }
    }
    if (const std::string resumed = variable("JQ_RESUMED"); !resumed.empty()) {
      passed["JQ_RESUMED"] = resumed;
    }
    for (const auto& [name, value] : container().env) {
      passed[name] = value;
    }
    return passed;
  }

  Words mount_options() {
    make_open_folder("/mnt/tmp");
    for (const fs::path& path : inputs()) {
      share(path);
    }
    Words options;
    for (const auto& [target, mount] : layout().mounts()) {
      if (target != "/") {
        append(options, ContainerEngine::mount_options(mount.source, target, mount.read_only));
      }
    }
    return options;
  }

 private:
  ContainerEngine engine_;
};

/// Docker or Podman. Their containers are no descendants of the task.
class Docker final : public Engine {
 public:
  Docker(const Container& written, const fs::path& scratch, ContainerEngine command)
      : Engine(written, scratch, std::move(command)),
        name_("jobq-" + variable("JQ_TASK") + "-" + std::to_string(std::random_device()())) {}

  void expect_output(const fs::path& /*path*/) override {}

  Command command() override {
    Words words{"run", "--name", name_, "--network", "host"};
    if (engine().name() == "docker") {
      words.emplace_back("--init");  // Process 1 would ignore SIGTERM. Podman's may be missing.
    }
    for (const auto& [name, value] : variables()) {
      append(words, {"--env", name + "=" + value});
    }
    append(words, mount_options());
    append(words, gpu_options());
    if (!container().working_dir.empty()) {
      append(words, {"--workdir", working_dir()});
    }
    append(words, engine().options());
    Words rest = container().command;
    if (!rest.empty()) {
      append(words, {"--entrypoint", rest.front()});
      rest.erase(rest.begin());
    }
    words.push_back(container().image);
    append(words, rest);
    append(words, container().args);
    order_removal();
    return engine_command(words);
  }

  void check_start(int exit_code, Children& /*children*/) override {
    if (exit_code == 125) {
      throw StepError(engine().name() + " could not start the image " + quote(container().image) +
                      "; its lines above say why");
    }
  }

  void fetch_output(const fs::path& path, Children& children) override {
    if (!is_in_image(path)) {
      return;
    }
    const fs::path fetched = folder() / "fetched";
    const Command copy = engine_command({"cp", name_ + ":" + path.string(), fetched});
    if (const int code = children.run(copy, folder() / "cp.log"); code != 0) {
      if (const std::string end = describe_end(code, folder() / "cp.log"); !means_missing(end)) {
        throw StepError("cannot fetch " + quote(path.native()) + " from the container: " + end);
      }
      return;
    }
    const fs::path source = layout().source_of(path);
    fs::remove_all(source);
    fs::create_directories(source.parent_path());
    fs::rename(fetched, source);
  }

 private:
  /// By the worker, which outlives a step that is killed.
  void order_removal() const {
    File::open(protocol_path("JQ_CLEAN_UP"), O_WRONLY | O_CREAT | O_APPEND)
        .write(engine().line({"rm", "--force", name_}) + "\n");
  }

  std::string name_;
};

/// Apptainer or Singularity. Their images cannot be written to, so outputs go to an overlay.
class Apptainer final : public Engine {
 public:
  Apptainer(const Container& written, const fs::path& scratch, ContainerEngine command)
      : Engine(written, scratch, std::move(command)) {
    make_open_folder("/tmp");
    share("/tmp");
  }

  void expect_output(const fs::path& path) override { needs_overlay_ |= is_in_image(path); }

  Command command() override {
    Words words{"--silent", container().command.empty() ? "run" : "exec"};
    append(words, {"--cleanenv", "--no-eval", "--no-mount", "home,cwd,tmp"});
    Environment passed = variables();
    append(words, mount_options());
    append(words, gpu_options());
    if (!variable("CUDA_VISIBLE_DEVICES").empty()) {
      passed.emplace("CUDA_DEVICE_ORDER", variable("CUDA_DEVICE_ORDER"));
    }
    passed.emplace("CUDA_VISIBLE_DEVICES", variable("CUDA_VISIBLE_DEVICES"));
    if (!container().working_dir.empty()) {
      const fs::path cwd = layout().resolve(working_dir());
      needs_overlay_ |= is_in_image(cwd);
      fs::create_directories(layout().source_of(cwd));
    }
    fs::create_directories(folder() / "overlay/work");
    append(words,
           needs_overlay_ ? Words{"--overlay", folder() / "overlay"} : Words{"--writable-tmpfs"});
    append(words, {"--pwd", working_dir()});
    append(words, engine().options());
    words.push_back(engine().image(container().image));
    append(words, container().command);
    append(words, container().args);

    // Its --env would split a value at commas.
    Command run = engine_command(words);
    const std::string prefix = engine().name() == "apptainer" ? "APPTAINERENV_" : "SINGULARITYENV_";
    for (const auto& [name, value] : passed) {
      run.environment[prefix + name] = value;
    }
    return run;
  }

  void check_start(int /*exit_code*/, Children& /*children*/) override {}
  void fetch_output(const fs::path& /*path*/, Children& /*children*/) override {}

 private:
  bool needs_overlay_ = false;
};

}  // namespace

std::unique_ptr<Sandbox> make_engine(const Container& container, const fs::path& folder,
                                     const std::string& container_command) {
  ContainerEngine command(container_command, worker_environment());
  if (command.is_like_docker()) {
    return std::make_unique<Docker>(container, folder, std::move(command));
  }
  return std::make_unique<Apptainer>(container, folder, std::move(command));
}

}  // namespace jobq::step
