#include "queue/intake/job_catalogue.hpp"

#include <set>

#include "base/installation.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/user_folders.hpp"
#include "queue/intake/values.hpp"

namespace jobq::intake {
namespace {

// Editors and macOS leave hidden files beside the real ones.
bool can_name_job(std::string_view name) {
  return !name.starts_with('.') && name.find('/') == std::string_view::npos;
}

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

std::vector<std::string> listed_folders(const Origin& origin) {
  std::vector<std::string> folders;
  for (const std::string& folder :
       nonempty_parts(value_of(origin.environment, "JQ_JOBS_PATH"), ':')) {
    folders.push_back(absolute_path(folder, origin));
  }
  return folders;
}

}  // namespace

void anchor_jobs_path(Origin& origin) {
  if (const std::vector<std::string> folders = listed_folders(origin); !folders.empty()) {
    origin.environment["JQ_JOBS_PATH"] = join(folders, ":");
  }
}

std::vector<fs::path> JobCatalogue::folders() const {
  const std::vector<std::string> listed = listed_folders(origin_);
  std::vector<fs::path> all(listed.begin(), listed.end());
  all.push_back(config_folder(origin_.environment) / "jobq/jobs.d");
  all.emplace_back("/etc/jobq/jobs.d");
  all.push_back(share_folder() / "jobs.d");
  return all;
}

std::vector<std::string> JobCatalogue::names() const {
  std::set<std::string> found;
  for (const fs::path& folder : folders()) {
    std::error_code missing;
    for (const fs::path& file : fs::directory_iterator(folder, missing)) {
      if (file.extension() == ".json" && can_name_job(file.stem().native()) && is_file(file)) {
        found.insert(file.stem());
      }
    }
  }
  return {found.begin(), found.end()};
}

const JobDescription& JobCatalogue::find(std::string_view name) {
  if (const auto known = read_.find(name); known != read_.end()) {
    return known->second;
  }
  std::vector<std::string> searched;
  for (const fs::path& folder : folders()) {
    const fs::path file = folder / (std::string(name) + ".json");
    if (can_name_job(name) && is_file(file)) {
      return read_.emplace(name, read_job_description(file)).first->second;
    }
    searched.push_back(folder);
  }
  const std::string hint = did_you_mean(name, names());
  throw UsageError(
      "unknown job " + quote(name) +
      (hint.empty() ? "; 'jq job-types' lists those in " + join(searched, ", ") : hint));
}

}  // namespace jobq::intake
