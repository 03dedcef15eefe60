#include "queue/intake/ignored_paths.hpp"

#include <algorithm>
#include <format>

#include "base/capture.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/storage/git_state.hpp"

namespace jobq::intake {
namespace {

/// Sorted and relative to `folder`. The name of a folder ends with a slash.
Captured list_ignored(const fs::path& folder, const std::vector<std::string>& words) {
  std::vector<std::string> command{"git", "-C", folder};
  command.insert(command.end(), words.begin(), words.end());
  command.insert(command.end(), {"-z", "--others", "--ignored", "--directory"});
  return capture(command, std::chrono::minutes(10));
}

/// git reads the rules from `top` down, with an empty repository that is made for the purpose.
std::vector<std::string> ignored_by_files(const fs::path& top, const fs::path& folder) {
  const fs::path repository = fs::absolute(fs::temp_directory_path()) / ("jobq-" + random_name());
  std::vector<std::string> words{"--git-dir", repository, "--work-tree",
                                 top,         "ls-files", "--exclude-per-directory=.gitignore"};
  if (std::error_code error; fs::is_regular_file(top / ".git/info/exclude", error)) {
    words.insert(words.end(), {"--exclude-from", top / ".git/info/exclude"});
  }
  // The user has named the folder, so no rule hides it or one above it.
  std::string way_down = "--exclude=!/";
  for (fs::path above = folder; above != top; above = above.parent_path()) {
    words.push_back(way_down += "*/");
  }
  fs::create_directory(repository);
  fs::permissions(repository, fs::perms::owner_all);
  fs::create_directory(repository / "objects");
  fs::create_directory(repository / "refs");
  write_file(repository / "HEAD", "ref: refs/heads/main\n");
  const Captured git = list_ignored(folder, words);
  remove_tree(repository);
  if (!git.succeeded) {
    throw UsageError(std::format(
        "cannot upload {}: git must say which files to leave out, but: {}; install or mend git",
        quote(folder.native()), git.complaint));
  }
  std::vector<std::string> paths;
  for (const std::string& path : nonempty_parts(git.output, '\0')) {
    // A folder comes before its content if only that is ignored. The task may write to it.
    if (!paths.empty() && paths.back().ends_with('/') && path.starts_with(paths.back())) {
      paths.pop_back();
    }
    paths.push_back(path);
  }
  return paths;
}

}  // namespace

std::set<fs::path> ignored_paths(const fs::path& folder) {
  const std::optional<fs::path> top = storage::repository_root(folder);
  const Captured git = top ? list_ignored(folder, {"ls-files", "--exclude-standard"}) : Captured();
  std::vector<std::string> paths = nonempty_parts(git.output, '\0');
  const auto hides_folder = [](const std::string& path) {
    return path.starts_with("./") || path.starts_with("../");
  };
  if (!git.succeeded || std::ranges::any_of(paths, hides_folder)) {
    paths = ignored_by_files(top.value_or(folder), folder);
  }
  std::set<fs::path> ignored;
  for (const std::string& path : paths) {
    ignored.insert(folder / path.substr(0, path.find_last_not_of('/') + 1));
  }
  return ignored;
}

}  // namespace jobq::intake
