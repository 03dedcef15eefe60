#include "workers/uv/run_request.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/paths.hpp"
#include "base/text.hpp"

namespace jobq::workers {
namespace {

struct OptionGroup {
  /// Null for those that are only noted.
  Words RunRequest::* destination;
  /// Each between spaces. Those that take a value end in `=`.
  std::string_view names;
};

constexpr auto option_groups = std::to_array<OptionGroup>(
    {{.destination = &RunRequest::choices,
      .names = " --extra= --all-extras --no-extra= --dev --no-dev --only-dev --group= --no-group="
               " --only-group= --all-groups --no-default-groups --package= --all-packages"
               " --python= -p= --managed-python --no-managed-python --index= --default-index="
               " --index-url= -i= --extra-index-url= --find-links= -f= --no-index --no-sources"
               " --index-strategy= --no-build-isolation --no-build-isolation-package= "},
     {.destination = &RunRequest::settings,
      .names = " --frozen --locked --offline --no-editable --no-python-downloads --link-mode="
               " --cache-dir= --native-tls --system-certs --quiet -q --verbose -v --color="
               " --no-progress --directory= "},
     {.destination = &RunRequest::command,
      .names = " --module -m --script -s --env-file= --no-env-file --compile-bytecode "},
     {.destination = nullptr, .names = " --project= --no-sync --exact "}});

/// The last value of each option, by its name.
using GivenOptions = Environment;

/// Moves `at` to the option's last word. False if it is unknown, or lacks its value.
bool read_option(const Words& words, std::size_t& at, RunRequest& request, GivenOptions& given) {
  const std::string& word = words[at];
  const std::string name = word.substr(0, word.find('='));
  for (const OptionGroup& group : option_groups) {
    Words taken{word};
    if (group.names.find(" " + name + "= ") != std::string::npos) {
      if (name == word && ++at == words.size()) {
        return false;
      }
      taken = {name, name == word ? words[at] : word.substr(name.size() + 1)};
    } else if (group.names.find(" " + word + " ") == std::string::npos) {
      continue;
    }
    given[name] = taken.back();
    if (group.destination != nullptr) {
      Words& destination = request.*group.destination;
      destination.insert(destination.end(), taken.begin(), taken.end());
    }
    return true;
  }
  return false;
}

/// Returns the first word of the command.
std::optional<std::string> read_words(const Words& words, RunRequest& request,
                                      GivenOptions& given) {
  bool is_run = false;
  std::size_t at = 0;
  for (; at < words.size(); ++at) {
    if (words[at] == "run" && !is_run) {
      is_run = true;
    } else if (!words[at].starts_with('-') || words[at] == "--") {
      break;
    } else if (!read_option(words, at, request, given)) {
      return std::nullopt;
    }
  }
  const auto rest = words.begin() + static_cast<std::ptrdiff_t>(at);
  request.command.insert(request.command.end(), rest, words.end());
  at += at < words.size() && words[at] == "--" ? 1 : 0;
  return is_run && at < words.size() ? std::optional(words[at]) : std::nullopt;
}

/// The comments from the line that opens a script's metadata, up to the last that may close it.
std::string metadata_of(const fs::path& script) {
  std::string comments;
  for (const std::string& line : split(read_file(script).value_or(""), '\n')) {
    if (comments.empty() ? line.starts_with("# /// script") : line.starts_with('#')) {
      comments += line + "\n";
    } else if (!comments.empty()) {
      break;
    }
  }
  return comments.substr(0, comments.rfind("# ///"));
}

/// One that came with the upload names the place where it was made.
bool has_own_venv(const fs::path& folder) {
  const std::string activation = read_file(folder / ".venv/bin/activate").value_or("");
  return activation.find((folder / ".venv").native()) != std::string::npos;
}

bool is_project(const fs::path& folder) {
  return fs::exists(folder / "pyproject.toml");
}

}  // namespace

std::vector<fs::path> RunRequest::folders() const {
  std::vector<fs::path> all;
  for (fs::path each = folder; path_contains(copy, each); each = each.parent_path()) {
    all.push_back(each);
  }
  return all;
}

std::optional<RunRequest> read_run_request(const Words& words, const Environment& environment,
                                           const fs::path& copy) {
  RunRequest request{.copy = copy};
  GivenOptions given{{"--directory", value_of(environment, "UV_WORKING_DIR")},
                     {"--project", value_of(environment, "UV_PROJECT")}};
  const std::optional<std::string> target = read_words(words, request, given);
  const auto is_set = [&](const char* name) { return !value_of(environment, name).empty(); };
  // A script from stdin or from the web may list dependencies that cannot be read here.
  if (!target || *target == "-" || target->find("://") != std::string::npos ||
      std::ranges::any_of(std::array{"UV_PROJECT_ENVIRONMENT", "UV_ISOLATED", "UV_NO_PROJECT"},
                          is_set)) {
    return std::nullopt;
  }

  const fs::path directory = fs::current_path() / given["--directory"];
  const fs::path file = directory / *target;
  const bool is_script =
      (target->ends_with(".py") || given.contains("--script") || given.contains("-s")) &&
      !given.contains("--module") && !given.contains("-m") && fs::is_regular_file(file);
  const std::string& project = given["--project"];
  request.folder = fs::canonical(is_script && project.empty() ? file.parent_path()  //
                                                              : directory / project);
  request.metadata = is_script ? metadata_of(file) : "";
  const std::vector<fs::path> folders = request.folders();
  if (!request.metadata.empty()) {
    request.script = file;
    return request;
  }

  if (std::ranges::none_of(folders, is_project) || std::ranges::any_of(folders, has_own_venv)) {
    return std::nullopt;
  }
  return request;
}

}  // namespace jobq::workers
