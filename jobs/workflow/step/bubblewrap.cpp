// Runs the host's programs. The root folder is the step's own, and has the host's entries in it.

#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/installation.hpp"
#include "base/memory_file.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/current_task.hpp"
#include "jobs/workflow/step/sandbox.hpp"

namespace jobq::step {
namespace {

using Kind = Layout::Kind;

constexpr auto search_paths = std::to_array<const char*>({"PATH", "PYTHONPATH", "LD_LIBRARY_PATH"});

bool is_protocol_path(const std::string& name, const std::string& value) {
  constexpr auto names = std::to_array<std::string_view>(
      {"JQ_CHECKPOINT", "JQ_EVENTS", "JQ_INPUTS", "JQ_OUTPUT", "JQ_QUEUE", "JQ_STAGING"});
  return value.starts_with('/') &&
         (std::ranges::count(names, name) > 0 || name.starts_with("JQ_VOLUME_"));
}

/// These stand for the image, so an output there may be a file that the program did not write.
bool is_systems(const fs::path& path) {
  constexpr auto folders =
      std::to_array<const char*>({"/bin", "/etc", "/lib", "/proc", "/sbin", "/sys", "/usr"});
  return std::ranges::any_of(folders,
                             [&](const char* folder) { return path_contains(folder, path); });
}

bool is_there(const fs::path& path) {
  std::error_code unreachable;
  return path.is_absolute() && fs::exists(path, unreachable);
}

bool is_folder(const fs::path& path) {
  std::error_code unreachable;
  return fs::is_directory(path, unreachable);
}

/// `jq` inside the step needs the same ones.
Words own_libraries() {
  Words libraries;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        static_cast<Words*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &libraries);
  return libraries;
}

/// The host's own comes first: where user namespaces are restricted, it may be the one allowed.
fs::path find_bwrap() {
  const std::string folders =
      variable("PATH") + ":" + bin_folder().string() + ":" + share_folder().string();
  const std::optional<fs::path> found = find_program("bwrap", {{"PATH", folders}});
  if (!found) {
    throw StepError(
        "steps run through bubblewrap, and this host has no 'bwrap'; install the package "
        "bubblewrap, or start the worker with --container-command");
  }
  return *found;
}

class Bubblewrap final : public Sandbox {
 public:
  Bubblewrap(const Container& written, const fs::path& scratch)
      : Sandbox(written, scratch, scratch / "root", fs::current_path()),
        bwrap_(find_bwrap()),
        environment_(current_environment()),
        status_(memory_file()) {
    // What is not there cannot be told from what is hidden.
    File::open(protocol_path("JQ_EVENTS"), O_WRONLY | O_CREAT);
    layout().open("/");
    make_open_folder("/tmp");
    for (const std::string& path : needed_paths()) {
      std::error_code missing;
      keep_if_temporary(path);
      keep_if_temporary(fs::canonical(path, missing));
    }
  }

  void expect_output(const fs::path& path) override {
    const fs::path source = layout().source_of(path);
    const Kind kind = layout().mount_of(path).second.kind;
    if (kind == Kind::volume || (is_systems(path) && is_there(source))) {
      return;
    }
    const bool was_folder = is_folder(source);
    layout().clear(path);
    // An image may have any folder but one in /tmp, where a program may count on making it.
    if (was_folder || !path_contains("/tmp", path)) {
      fs::create_directories(layout().source_of(was_folder ? path : path.parent_path()));
    }
  }

  Command command() override {
    make_open_folder(layout().place("/mnt/tmp"));
    const fs::path cwd = enter_working_dir();
    reach_hidden_paths();
    environment_["PWD"] = cwd;
    for (const auto& [name, value] : container().env) {
      environment_[name] = value;
    }
    require_program(cwd);

    Words words{bwrap_, "--json-status-fd", "3"};
    for (const auto& [target, mount] : layout().mounts()) {
      // What the host had a moment ago may have gone.
      const char* bind = mount.kind == Kind::host ? "--dev-bind-try" : "--dev-bind";
      append(words, {mount.read_only ? "--ro-bind" : bind, mount.source, target});
    }
    append(words, {"--chdir", cwd, "--"});
    append(words, container().command);
    append(words, container().args);
    return {.words = words, .environment = environment_, .passed = status_.descriptor()};
  }

  void check_start(int exit_code, Children& children) override {
    const std::string status = status_.read_at(0, SIZE_MAX);
    if (exit_code != 1 || status.find("exit-code") != std::string::npos) {
      return;
    }
    const Command trial{.words = {bwrap_, "--dev-bind", "/", "/", "/bin/sh", "-c", ":"}};
    if (children.run(trial, folder() / "trial.log") == 0) {
      throw StepError("cannot start " + quote(container().command.front()) +
                      "; the line from bwrap above says why");
    }
    throw StepError(
        "this host does not let bubblewrap make a user namespace; have its administrator allow "
        "that, or start the worker with --container-command");
  }

  void fetch_output(const fs::path& /*path*/, Children& /*children*/) override {}

 private:
  /// What the task protocol and the step's programs depend on.
  [[nodiscard]] Words needed_paths() const {
    Words paths = own_libraries();
    append(paths, {fs::current_path(), bin_folder(), variable("HOME")});
    for (const auto& [name, value] : environment_) {
      if (is_protocol_path(name, value)) {
        paths.push_back(value);
      }
    }
    for (const char* name : search_paths) {
      append(paths, nonempty_parts(variable(name), ':'));
    }
    if (!container().command.empty()) {
      paths.push_back(find_program(container().command.front(), environment_).value_or(""));
    }
    return paths;
  }

  /// The whole folder in /tmp stays, as a program needs the libraries beside its own folder.
  void keep_if_temporary(const fs::path& path) {
    const fs::path normal = path.lexically_normal();
    if (!path_contains("/tmp", normal) || std::distance(normal.begin(), normal.end()) < 3) {
      return;
    }
    const fs::path top = "/tmp" / *std::next(normal.begin(), 2);
    if (top.has_filename()) {
      layout().show(top);
    }
  }

  fs::path enter_working_dir() {
    if (container().working_dir.empty()) {
      return layout().shows(working_dir()) ? working_dir() : "/tmp";
    }
    fs::path cwd = layout().resolve(working_dir());
    if (!is_folder(layout().source_of(cwd))) {
      layout().clear(cwd);
      fs::create_directories(layout().source_of(cwd));
    }
    return cwd;
  }

  /// A volume may cover the queue or the programs. Were they mounted again inside it, they would
  /// pass for the volume's files, and `rm -r` would reach them.
  void reach_hidden_paths() {
    const Environment before = environment_;
    for (auto& [name, value] : environment_) {
      // A database is safe to open only with the files that come and go beside it.
      const fs::path needed = name == "JQ_QUEUE" ? fs::path(value).parent_path() : fs::path(value);
      if (is_protocol_path(name, value) && is_there(value) && !layout().shares(needed)) {
        value = alias_of(value);
      }
    }
    if (environment_["JQ_STAGING"] != variable("JQ_STAGING")) {
      environment_["JQ_EVENTS"] = start_relay();
    }
    for (const char* name : search_paths) {
      reach_search_path(name);
    }
    reach_jq(before);
    if (environment_ != before) {
      fs::create_directory(layout().source_of(alias_of("/").parent_path()));
      layout().mount(alias_of("/").parent_path(), {.source = "/", .kind = Kind::host});
    }
    if (!layout().shares(variable("TMPDIR"))) {
      environment_.erase("TMPDIR");
    }
  }

  void reach_search_path(const char* name) {
    const Words written = nonempty_parts(variable(name), ':');
    Words folders = written;
    for (std::string& entry : folders) {
      if (is_there(entry) && !layout().shows(entry)) {
        entry = alias_of(entry);
      }
    }
    if (folders != written) {
      environment_[name] = join(folders, ":");
    }
  }

  /// The worker offers it by a link, which may lead to a hidden path.
  void reach_jq(const Environment& tasks) {
    const std::optional<fs::path> link = find_program("jobq", tasks);
    if (!link || layout().shares(fs::canonical(*link))) {
      return;
    }
    const fs::path bin = fs::path(own_folder) / "bin";
    fs::create_directory(layout().source_of(bin));
    for (const char* name : {"jq", "jobq"}) {
      fs::create_symlink(alias_of(fs::canonical(*link)), layout().source_of(bin / name));
    }
    environment_["PATH"] = bin.string() + ":" + environment_["PATH"];
  }

  void require_program(const fs::path& cwd) {
    const std::string image = container().image.empty() ? "" : " " + quote(container().image);
    const std::string way_out =
        "start the worker with --container-command to use the image" + image;
    if (container().command.empty()) {
      throw StepError("there is no 'command', and only the image knows its own; give one, or " +
                      way_out);
    }
    const auto source_of = [&](const fs::path& path) {
      return layout().source_of(layout().resolve(cwd / path));
    };
    if (!find_program(container().command.front(), environment_, source_of)) {
      throw StepError("this host has no program " + quote(container().command.front()) +
                      ", and images are not pulled; install it, or " + way_out);
    }
  }

  fs::path bwrap_;
  Environment environment_;
  /// Bubblewrap writes an exit code here only if the program has run.
  File status_;
};

}  // namespace

std::unique_ptr<Sandbox> make_bubblewrap(const Container& container, const fs::path& folder) {
  return std::make_unique<Bubblewrap>(container, folder);
}

}  // namespace jobq::step
