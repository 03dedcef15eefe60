#include "jobs/workflow/step/sandbox.hpp"

#include <fcntl.h>

#include "base/paths.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/current_task.hpp"

namespace jobq::step {
namespace {

Container expanded(Container container) {
  Environment variables;
  for (auto& [name, value] : container.env) {
    if (name.empty() || name.find('=') != std::string::npos) {
      throw StepError(quote(name) + " cannot be the name of a variable");
    }
    variables[name] = value = expand(value, variables);
  }
  for (Words* words : {&container.command, &container.args}) {
    for (std::string& word : *words) {
      word = expand(word, variables);
    }
  }
  return container;
}

}  // namespace

std::string expand(std::string_view text, const Environment& variables) {
  std::string done;
  while (!text.empty()) {
    const std::size_t close = text.starts_with("$(") ? text.find(')') : std::string_view::npos;
    if (close == std::string_view::npos) {
      done += text.front();
      text.remove_prefix(text.starts_with("$$") ? 2 : 1);
      continue;
    }
    const auto known = variables.find(text.substr(2, close - 2));
    done += known == variables.end() ? text.substr(0, close + 1) : known->second;
    text.remove_prefix(close + 1);
  }
  return done;
}

std::unique_ptr<Sandbox> Sandbox::make(const Container& container, const fs::path& folder) {
  const std::string command = variable("JQ_CONTAINER_COMMAND");
  return command.empty() ? make_bubblewrap(container, folder)
                         : make_engine(container, folder, command);
}

Sandbox::Sandbox(const Container& container, fs::path folder, const fs::path& root,
                 const fs::path& usual_working_dir)
    : folder_(std::move(folder)),
      container_(expanded(container)),
      working_dir_(container.working_dir.empty() ? usual_working_dir
                                                 : usual_working_dir / container.working_dir),
      layout_(root) {
  const fs::path own = folder_ / "jobq";
  fs::create_directories(own);
  layout_.mount(own_folder, {.source = own});
  if (container.source) {
    write_file(own / "script", *container.source);
    fs::permissions(own / "script", static_cast<fs::perms>(0755));
    container_.args.push_back(fs::path(own_folder) / "script");
  }
}

fs::path Sandbox::place(const std::string& written) const {
  fs::path path = layout_.place(working_dir_ / written);
  if (written.empty() || path == "/" || path_contains(own_folder, path)) {
    throw StepError(quote(written) + " cannot be the path of a volume, an input or an output");
  }
  return path;
}

fs::path Sandbox::room_for_input(const fs::path& path) {
  layout_.clear(path);
  const auto& [target, mount] = layout_.mount_of(path);
  if (mount.read_only) {
    throw StepError("the input at " + quote(path.native()) + " lies in the read-only volume at " +
                    quote(target.native()) + "; give it another path");
  }
  inputs_.insert(path);
  fs::path source = layout_.source_of(path);
  fs::create_directories(source.parent_path());
  return source;
}

fs::path Sandbox::alias_of(const fs::path& path) {
  return fs::path(own_folder) / "host" / path.relative_path();
}

fs::path Sandbox::start_relay() {
  fs::path events = fs::path(own_folder) / "events";
  relayed_events_ = File::open(layout_.source_of(events), O_RDONLY | O_CREAT);
  fs::permissions(layout_.source_of(events), static_cast<fs::perms>(0666));
  return events;
}

void Sandbox::relay_events() {
  if (!relayed_events_) {
    return;
  }
  partial_event_ += relayed_events_.read_rest();
  std::string lines = partial_event_.substr(0, partial_event_.rfind('\n') + 1);
  partial_event_.erase(0, lines.size());
  const std::string alias = '"' + alias_of("/").string();
  for (std::size_t at = 0; (at = lines.find(alias, at)) != std::string::npos; ++at) {
    lines.replace(at, alias.size(), "\"/");
  }
  if (!lines.empty()) {
    File::open(protocol_path("JQ_EVENTS"), O_WRONLY | O_CREAT | O_APPEND).write(lines);
  }
}

void Sandbox::make_open_folder(const fs::path& path) {
  if (layout_.mount_of(path).second.kind != Layout::Kind::volume) {
    const fs::path source = room_for_input(path);
    fs::create_directory(source);
    fs::permissions(source, fs::perms::all | fs::perms::sticky_bit);
  }
}

}  // namespace jobq::step
