#include "workers/container/container.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <format>
#include <map>
#include <set>
#include <utility>

#include "base/container_engine.hpp"
#include "base/installation.hpp"
#include "base/json_value.hpp"
#include "base/paths.hpp"
#include "base/sh_word.hpp"
#include "base/text.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/model/interactive_shell.hpp"

namespace jobq::workers {
namespace {

using Words = ContainerEngine::Words;

constexpr std::string_view start_script =
#include "workers/container/start.sh.inc"
    ;

constexpr const char* script_inside = "/.jobq/start";
constexpr const char* python_inside = "/.jobq/python";

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

std::string as_line(Words words) {
  std::ranges::transform(words, words.begin(), sh_word);
  return join(words, " ");
}

bool is_name_in_shell(const std::string& name) {
  return std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// Docker and Podman show a container only its own devices, and number them anew.
std::string renumbered(Words devices) {
  const auto is_number = [](const std::string& device) {
    return device.find_first_not_of("0123456789") == std::string::npos;
  };
  if (std::ranges::all_of(devices, is_number)) {
    std::set<std::pair<std::size_t, std::string>> in_order;
    for (const std::string& device : devices) {
      in_order.emplace(device.size(), device);
    }
    for (std::string& device : devices) {
      device =
          std::to_string(std::distance(in_order.begin(), in_order.find({device.size(), device})));
    }
  }
  return join(devices, ",");
}

/// So that the files which the container writes are this user's. An engine without root's rights
/// maps its own root to this user, and every other to a stranger.
std::string choose_user(const ContainerEngine& engine) {
  std::string options = std::format("--user {}:{}", ::geteuid(), ::getegid());
  if (::geteuid() == 0) {
    return std::format("user='{}'\n", options);
  }
  std::vector<gid_t> groups(static_cast<std::size_t>(std::max(::getgroups(0, nullptr), 0)));
  ::getgroups(static_cast<int>(groups.size()), groups.data());
  for (const gid_t group : groups) {
    options += std::format(" --group-add {}", group);
  }
  return std::format(
      "case $({}) in *name=rootless* | *'\"rootless\":true'*) user='--user 0:0' ;; *) user='{}' ;; "
      "esac\n",
      engine.line({"info", "--format", "{{json .}}"}), options);
}

class Containment {
 public:
  Containment(const RunOrder& order, const protocol::Start& start, const fs::path& storage,
              const Environment& workers)
      : order_(order),
        start_(start),
        storage_(storage),
        workers_(workers),
        engine_(variable("JQ_CONTAINER_COMMAND"), workers),
        command_(order.command),
        is_shell_(command_.size() > 1 && command_[0] == "jobq" && command_[1] == serve_shell_word) {
    if (is_shell_) {
      command_.erase(command_.begin(), command_.begin() + 2);
    }
    if (command_.empty()) {
      command_ = {"/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"};
    }
  }

  /// The variables may be secrets, so they are in a private file and on no command line.
  void write_scripts() const {
    File::open(script(), O_WRONLY | O_CREAT | O_TRUNC, 0600).write(inner_script());
    write_file(variable("JQ_CLEAN_UP"),
               as_line({"rm", "-f", script()}) + "\n" +
                   (engine_.is_like_docker() ? engine_.line({"rm", "--force", name_}) : ""));
  }

  [[nodiscard]] Words outer_command() const {
    // An engine would refuse a missing source.
    std::string line =
        as_line({"mkdir", "-p", home()}) + " && : >>" + sh_word(order_.events) + " || exit\n";
    Words words;
    if (engine_.is_like_docker()) {
      line += choose_user(engine_) + "exec " + engine_.line({"run"}) + " $user ";
      words = docker_options();
    } else {
      line += "exec " + engine_.line({"--silent", "exec"}) + " ";
      words = {"--cleanenv",       "--no-eval", "--no-mount", "home,cwd",
               "--writable-tmpfs", "--pwd",     order_.cwd};
    }
    append(words, mount_options());
    const Words devices = visible_devices();
    const std::set<std::string> distinct(devices.begin(), devices.end());
    append(words, engine_.gpu_options({distinct.begin(), distinct.end()}));
    append(words, engine_.options());
    words.push_back(engine_.image(start_.program.image));
    append(words,
           engine_.is_like_docker() ? Words{script_inside} : Words{"/bin/sh", script_inside});

    Words command =
        is_shell_ ? Words{bin_folder() / "jobq", std::string(serve_shell_word)} : Words();
    append(command, {"/bin/sh", "-c", line + as_line(words)});
    return command;
  }

  [[nodiscard]] std::string stop_script() const {
    if (is_shell_) {
      return "";
    }
    // The daemon has no container to stop while it pulls the image, and Apptainer has no daemon.
    const std::string ask_daemon = engine_.line({"kill", "--signal", "TERM", name_}) + " || ";
    return (engine_.is_like_docker() ? ask_daemon : "") + "kill \"$1\"";
  }

 private:
  [[nodiscard]] std::string variable(std::string_view name) const {
    return value_of(order_.environment, name);
  }
  [[nodiscard]] Words visible_devices() const {
    return nonempty_parts(variable("CUDA_VISIBLE_DEVICES"), ',');
  }
  [[nodiscard]] fs::path script() const {
    return fs::path(order_.events).replace_extension("start");
  }
  /// The image's own is root's, and libraries need one for their caches.
  [[nodiscard]] fs::path home() const { return fs::path(order_.staging) / ".home"; }

  [[nodiscard]] Environment variables() const {
    Environment passed = order_.environment;
    for (const char* name : {"PATH", "PYTHONPATH"}) {  // The worker has added the host's folders.
      passed.erase(name);
    }
    passed.insert(start_.extra_environment.begin(), start_.extra_environment.end());
    passed["JQ_CONTAINER"] = name_;
    passed.try_emplace("HOME", home());
    // The image does not know this user, and PyTorch asks for the name.
    const std::string user = value_of(workers_, "USER");
    passed.try_emplace("USER", user.empty() ? "jobq" : user);
    if (engine_.is_like_docker()) {
      passed["CUDA_VISIBLE_DEVICES"] = renumbered(visible_devices());
    }
    return passed;
  }

  [[nodiscard]] std::string inner_script() const {
    std::string text;
    Words words;
    for (const auto& [name, value] : variables()) {
      if (is_name_in_shell(name)) {
        text += std::format("export {}={}\n", name, sh_word(value));
      } else {
        words.push_back(std::format("{}={}", name, value));
      }
    }
    if (!words.empty()) {
      words.insert(words.begin(), {"env", "--"});
    }
    append(words, command_);
    return std::format(
        "{0}export PYTHONPATH=\"{1}/startup${{PYTHONPATH:+:$PYTHONPATH}}:{1}\"\n"
        "[ -z \"$JQ_UMASK\" ] || umask \"$JQ_UMASK\"\n"
        "set -- {2}\n{3}",
        text, python_inside, as_line(words), start_script);
  }

  [[nodiscard]] Words docker_options() const {
    Words options{"--name",    name_,      "--network",    "host",
                  "--workdir", order_.cwd, "--entrypoint", "/bin/sh"};
    // A DataLoader needs more than the usual 64M of shared memory.
    if (std::ranges::none_of(engine_.options(), [](const std::string& word) {
          return word.starts_with("--shm-size") || word.starts_with("--ipc");
        })) {
      append(options, {"--ipc", "host"});
    }
    // CUDA shares memory between ranks by their process ids.
    if (start_.needs.ranks > 1 && !start_.gpus.empty()) {
      append(options, {"--pid", "host"});
    }
    if (order_.memory > 0) {
      const std::string bytes = std::to_string(order_.memory);
      append(options, {"--memory", bytes, "--memory-swap", bytes});
    }
    if (is_shell_) {
      append(options, {"--interactive", "--tty"});
    }
    return options;
  }

  /// A link in the task's folder, as `data -> /mnt/data`, is there already. Its target is not.
  [[nodiscard]] fs::path mount_point(const fs::path& written) const {
    const fs::path path = written.lexically_normal();
    const bool leads_out = path_contains(order_.cwd, path) && !real_path_contains(order_.cwd, path);
    return leads_out ? fs::weakly_canonical(path) : path;
  }

  [[nodiscard]] Words mount_options() const {
    // One mount gives the checkpoint, the attachment and any number of inputs.
    std::map<fs::path, bool> is_read_only{{storage_, true}, {variable("JQ_INPUTS"), true}};
    if (const fs::path program = command_.front();
        !start_.program.job.empty() && program.is_absolute() && fs::exists(program)) {
      is_read_only[program.parent_path()] = true;
    }
    for (const auto& [name, path] : order_.environment) {
      if (is_data_variable(name) || name.starts_with("JQ_VOLUME_")) {
        is_read_only[mount_point(path)] = is_data_variable(name);
      }
    }
    // The files that a job's parameters name. Those in the task's own folder stay writable.
    const std::string copies = value_of(order_.environment, "JQ_COPIES");
    const JsonValue places = parse_json(copies.empty() ? "{}" : copies);
    for (const JsonValue& place : places.items) {
      if (const fs::path path = mount_point(place.text); !path_contains(order_.cwd, path)) {
        is_read_only.try_emplace(path, true);
      }
    }
    for (const std::string& path : {order_.cwd, order_.output, order_.staging, order_.events}) {
      is_read_only[path] = false;
    }
    Words options = ContainerEngine::mount_options(script(), script_inside, true);
    append(options, ContainerEngine::mount_options(share_folder() / "python", python_inside, true));
    for (const auto& [path, read_only] : is_read_only) {
      if (path.is_absolute() && path != "/") {
        append(options, ContainerEngine::mount_options(path, path, read_only));
      }
    }
    return options;
  }

  const RunOrder& order_;
  const protocol::Start& start_;
  const fs::path& storage_;
  const Environment& workers_;
  ContainerEngine engine_;
  std::string name_ = std::format("jobq-{}-{}", start_.id.task, random_name());
  /// What runs inside.
  Words command_;
  /// `jq shell` is served on the host, and only its shell runs inside.
  bool is_shell_;
};

}  // namespace

void put_in_container(RunOrder& order, const protocol::Start& start, const fs::path& storage,
                      Environment workers) {
  const Containment containment(order, start, storage, workers);
  containment.write_scripts();
  order.command = containment.outer_command();
  order.stop_script = containment.stop_script();
  order.preload.clear();
  order.keep_warm_ms = 0;
  // The keeper and the shell's server read these.
  for (const auto& [name, value] : order.environment) {
    if (name.starts_with("JQ_")) {
      workers[name] = value;
    }
  }
  order.environment = std::move(workers);
}

}  // namespace jobq::workers
