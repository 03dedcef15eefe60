#include "queue/intake/git_listing.hpp"

#include <algorithm>
#include <format>
#include <optional>
#include <string_view>

#include "base/capture.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/storage/git_state.hpp"

namespace jobq::intake {
namespace {

/// Relative to the folder. The name of a folder ends with a slash.
struct Answer {
  std::set<std::string> kept;
  std::vector<std::string> tracked;
  std::vector<std::string> ignored;
  std::optional<std::string> complaint;
};

Answer ask_git(const fs::path& folder, const std::vector<std::string>& words) {
  Answer answer;
  const auto list = [&](std::initializer_list<std::string> options) {
    if (answer.complaint) {
      return std::vector<std::string>();
    }
    std::vector<std::string> command{"git", "-C", folder};
    command.insert(command.end(), words.begin(), words.end());
    command.insert(command.end(), options);
    const Captured git = capture(command, std::chrono::minutes(10));
    if (!git.succeeded) {
      answer.complaint = git.complaint;
    }
    return nonempty_parts(git.output, '\0');
  };
  constexpr std::string_view untracked_tag = "? ";
  for (const std::string& line : list({"-z", "-t", "--cached", "--others"})) {
    const std::string path = line.substr(std::min(untracked_tag.size(), line.size()));
    answer.kept.insert(path);
    if (!line.starts_with(untracked_tag)) {
      answer.tracked.push_back(path);
    }
  }
  answer.ignored = list({"-z", "--others", "--ignored", "--directory"});
  return answer;
}

/// git reads the rules from `top` down, with an empty repository that is made for the purpose.
Answer ask_without_repository(const fs::path& top, const fs::path& folder) {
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
  Answer answer;
  if (folder != top && fs::exists(folder / ".git")) {
    // git enters a nested repository only if its index has a file there. Any name and hash will do.
    const Captured git =
        capture({"git", "-C", top, "--git-dir", repository, "--work-tree", top, "update-index",
                 "--add", "--cacheinfo", "100644", std::string(40, '1'),
                 folder.lexically_relative(top) / random_name()},
                std::chrono::minutes(1));
    answer.complaint = git.succeeded ? std::nullopt : std::optional(git.complaint);
  }
  if (!answer.complaint) {
    answer = ask_git(folder, words);
  }
  remove_tree(repository);
  if (answer.complaint) {
    throw UsageError(std::format(
        "cannot upload {}: git must say which files to leave out, but: {}; install or mend git",
        quote(folder.native()), *answer.complaint));
  }
  std::vector<std::string> paths;
  for (const std::string& path : answer.ignored) {
    // A folder comes before its content if only that is ignored. The task may write to it.
    if (!paths.empty() && paths.back().ends_with('/') && path.starts_with(paths.back())) {
      paths.pop_back();
    }
    paths.push_back(path);
  }
  answer.ignored = std::move(paths);
  return answer;
}

}  // namespace

GitListing list_by_git(const fs::path& folder, const fs::path& upload) {
  const std::optional<fs::path> top = storage::repository_root(folder);
  Answer answer = top ? ask_git(folder, {"ls-files", "--exclude-standard"}) : Answer();
  const auto hides_folder = [](const std::string& path) {
    return path.starts_with("./") || path.starts_with("../");
  };
  if (!top || answer.complaint || std::ranges::any_of(answer.ignored, hides_folder)) {
    answer = ask_without_repository(top.value_or(folder), folder);
    if (top == folder && folder != upload) {
      const Answer outer =
          ask_without_repository(storage::repository_root(upload).value_or(upload), folder);
      std::erase_if(answer.kept,
                    [&](const std::string& path) { return !outer.kept.contains(path); });
      answer.ignored.insert(answer.ignored.end(), outer.ignored.begin(), outer.ignored.end());
    }
  }
  GitListing listing;
  for (const std::string& path : answer.kept) {
    listing.kept.insert(folder / path);
  }
  for (fs::path path : answer.tracked) {
    while (!path.empty() && listing.tracked.insert(folder / path).second) {
      path = path.parent_path();
    }
  }
  for (const std::string& path : answer.ignored) {
    if (path.ends_with('/')) {
      listing.ignored_folders.insert((folder / path).parent_path());
    }
  }
  return listing;
}

}  // namespace jobq::intake
