#include "queue/storage/git_state.hpp"

#include "base/capture.hpp"
#include "base/text.hpp"

namespace jobq::storage {
namespace {

/// Empty if git is missing, fails or is slow.
std::string git_status(const fs::path& folder) {
  // Without the first option, `git status` takes the index's lock from under the user's own git.
  const Captured git =
      capture({"git", "--no-optional-locks", "-C", folder, "status", "--porcelain=v2", "--branch",
               "--no-ahead-behind", "--untracked-files=no"},
              std::chrono::seconds(5));
  return git.succeeded ? git.output : "";
}

}  // namespace

std::optional<fs::path> repository_root(fs::path folder) {
  for (std::error_code error; !fs::exists(folder / ".git", error); folder = folder.parent_path()) {
    if (!folder.has_relative_path()) {
      return std::nullopt;
    }
  }
  return folder;
}

std::optional<GitState> git_state(const fs::path& folder) {
  const std::string status = repository_root(folder) ? git_status(folder) : "";
  constexpr std::string_view commit_header = "# branch.oid ";
  GitState state;
  for (const std::string& line : split(status, '\n')) {
    if (line.starts_with(commit_header) && !line.ends_with("(initial)")) {
      state.commit = line.substr(commit_header.size());
    }
    state.dirty = state.dirty || (!line.empty() && !line.starts_with('#'));
  }
  return state.commit.empty() ? std::nullopt : std::optional(state);
}

}  // namespace jobq::storage
