#include "jobs/workflow/step/artifacts.hpp"

#include <system_error>

#include <jobq/task.hpp>

#include "base/paths.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/current_task.hpp"
#include "jobs/workflow/step/names.hpp"
#include "jobs/workflow/step/remote/remote.hpp"
#include "jobs/workflow/step/values.hpp"

namespace jobq::step {
namespace {

constexpr std::string_view artifacts_folder = "artifacts";

enum class Means { copy, link };

/// Puts one entry at `to`, a folder without its contents. Sockets and devices are left out.
void put_entry(const fs::path& from, const fs::path& to, Means means) {
  const fs::file_status status = fs::symlink_status(from);
  if (!fs::is_directory(fs::symlink_status(to))) {
    fs::remove(to);
  }
  if (fs::is_directory(status)) {
    if (fs::create_directory(to, from)) {
      fs::permissions(to, fs::perms::owner_all, fs::perm_options::add);
    }
  } else if (fs::is_symlink(status)) {
    fs::copy_symlink(from, to);
  } else if (fs::is_regular_file(status)) {
    std::error_code cannot_link;
    if (means == Means::link) {
      fs::create_hard_link(from, to, cannot_link);
    }
    if (means == Means::copy || cannot_link) {
      fs::copy_file(from, to);
      // Another task's output is read-only, and a step may change its own copy.
      fs::permissions(to, fs::perms::owner_write, fs::perm_options::add);
    }
  }
}

void put_tree(const fs::path& from, const fs::path& to, Means means, std::optional<int> mode = {}) {
  put_entry(from, to, means);
  const fs::file_status status = fs::symlink_status(from);
  if (fs::is_directory(status)) {
    for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
      put_tree(entry.path(), to / entry.path().filename(), means, mode);
    }
  } else if (mode && fs::is_regular_file(status)) {
    fs::permissions(to, static_cast<fs::perms>(*mode) & fs::perms::all);
  }
}

/// Takes `path` as the program saw it: with the volumes in it, but not the host's folders.
void take_tree(const Layout& layout, const fs::path& path, const fs::path& to) {
  const fs::path source = layout.source_of(path);
  // Later steps may change a volume's files in place.
  const bool is_own = layout.mount_of(path).second.kind == Layout::Kind::own;
  put_entry(source, to, is_own ? Means::link : Means::copy);
  if (!fs::is_directory(fs::symlink_status(source))) {
    return;
  }
  if (path_contains(source, fs::canonical(to))) {
    throw StepError("the output " + quote(path.native()) +
                    " holds the queue's storage; name a part of it");
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    const fs::path inner = path / entry.path().filename();
    const auto mount = layout.mounts().find(inner);
    if (mount == layout.mounts().end() || mount->second.kind != Layout::Kind::host) {
      take_tree(layout, inner, to / inner.filename());
    }
  }
}

fs::path output_of(std::int64_t id) {
  if (id == task::id()) {
    return protocol_path("JQ_OUTPUT");
  }
  static const std::vector<task::Json> inputs = task::inputs();
  for (const task::Json& input : inputs) {
    if (input["id"].as<std::int64_t>() == id && !input["output"].is_null()) {
      return input["output"].as<std::string>();
    }
  }
  throw StepError("the output of task " + std::to_string(id) + " is not among this task's inputs");
}

/// Nullopt if it is not there.
std::optional<fs::path> locate(const Artifact& artifact) {
  require_below(artifact.path, "the path in an artifact");
  std::error_code missing;
  const fs::path path = fs::canonical(output_of(artifact.task) / artifact.path, missing);
  return missing ? std::nullopt : std::optional(path);
}

Artifact own_artifact(const std::string& name) {
  require_below(name, "the name of an artifact");
  return {.task = task::id().value_or(0), .path = fs::path(artifacts_folder) / name};
}

/// Returns its path, with nothing there.
fs::path make_room_for(const Artifact& artifact) {
  fs::path path = protocol_path("JQ_OUTPUT") / artifact.path;
  fs::remove_all(path);
  fs::create_directories(path.parent_path());
  return path;
}

}  // namespace

void give_input(const InputArtifact& input, Sandbox& sandbox, const fs::path& scratch) {
  if (!input.remote.empty()) {
    if (const std::optional<fs::path> fetched = fetch_remote(input, scratch)) {
      put_tree(*fetched, sandbox.room_for_input(sandbox.place(input.path)), Means::link,
               input.mode);
    }
    remove_tree(scratch);
  } else if (input.raw) {
    const fs::path file = sandbox.room_for_input(sandbox.place(input.path));
    fs::remove(file);
    write_file(file, *input.raw);
    if (input.mode) {
      fs::permissions(file, static_cast<fs::perms>(*input.mode) & fs::perms::all);
    }
  } else if (const auto stored = input.from ? locate(*input.from) : std::nullopt) {
    put_tree(*stored, sandbox.room_for_input(sandbox.place(input.path)), Means::copy, input.mode);
  } else if (input.from && !input.optional) {
    throw StepError("the output of task " + std::to_string(input.from->task) + " has no " +
                    quote(input.from->path) + " for the input " + quote(input.name));
  }
}

std::optional<Artifact> keep_output(const OutputArtifact& output, Sandbox& sandbox) {
  Artifact artifact = own_artifact(output.name);
  const fs::path path = sandbox.layout().resolve(sandbox.place(output.path));
  if (!fs::exists(sandbox.layout().source_of(path))) {
    fs::remove_all(protocol_path("JQ_OUTPUT") / artifact.path);
    return std::nullopt;
  }
  take_tree(sandbox.layout(), path, make_room_for(artifact));
  return artifact;
}

Artifact keep(const fs::path& source, const std::string& name) {
  try {
    Artifact own = own_artifact(name);
    if (const fs::path stored = fs::canonical(source); stored != locate(own)) {
      put_tree(stored, make_room_for(own), Means::link);
    }
    return own;
  } catch (const fs::filesystem_error& error) {
    throw StepError(describe(error));
  }
}

std::string copy_outputs_on(const Step& step, Children& children, const fs::path& log) {
  std::string script = variable("JQ_COPY_COMMAND");
  if (script.empty()) {
    return "";
  }
  if (script.find("$1") == std::string::npos && script.find("${1") == std::string::npos) {
    script += " \"$@\"";
  }
  const fs::path folder = protocol_path("JQ_OUTPUT") / artifacts_folder;
  const std::string key =
      std::to_string(step.workflow) + "/" + plain_name(step.name) + "-" + variable("JQ_TASK");
  const int code = children.run({.words = {"/bin/sh", "-c", script, "copy-command", folder, key},
                                 .environment = worker_environment()},
                                log);
  if (code == 0) {
    return "";
  }
  const std::string error = describe_end(code, log);
  tell("the artifacts are in storage, but the worker's --copy-command did not copy them on to " +
       quote(key) + ": " + error);
  return error;
}

}  // namespace jobq::step
