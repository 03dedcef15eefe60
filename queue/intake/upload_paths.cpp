#include "queue/intake/upload_paths.hpp"

#include <algorithm>
#include <string_view>
#include <system_error>

#include "base/json_value.hpp"
#include "queue/model/data_sets.hpp"

namespace jobq::intake {
namespace {

/// What stands around a path in a script, in a list, or after an option's name.
constexpr std::string_view path_delimiters = " \t\n'\"`;:,=()&|<>";
/// A path goes on with something that is known only later.
constexpr std::string_view path_wildcards = "{$*?[";

class PathRedirector {
 public:
  PathRedirector(const UploadSource& source, const fs::path& snapshot)
      : source_(source), snapshot_(snapshot) {}

  void redirect(std::string& text) const {
    for (const std::string& top : source_.paths) {
      for (std::size_t at = text.find(top); at != std::string::npos; at = text.find(top, at + 1)) {
        const bool begins_a_path =
            at == 0 || path_delimiters.find(text[at - 1]) != std::string::npos;
        if (begins_a_path && leads_into_snapshot(std::string_view(text).substr(at + top.size()))) {
          text.replace(at, top.size(), "{jq.upload}");
        }
      }
    }
  }

  void redirect(JsonValue& value) const {
    redirect(value.text);
    for (JsonValue& item : value.items) {
      redirect(item);
    }
  }

  /// For the source of a job's parameter. What a link leads to outside travels as data.
  void redirect_source(std::string& path) const {
    for (const std::string& top : source_.paths) {
      const std::optional<std::string> rest = path_after(top, path);
      if (std::error_code dangling;
          rest && is_whole(*rest) &&
          path_after(fs::canonical(snapshot_).native(),
                     fs::canonical(snapshot_.native() + *rest, dangling).native())) {
        path = std::string(in_upload) + *rest;
      }
    }
  }

 private:
  /// `rest` is all that follows the folder's own path.
  [[nodiscard]] bool leads_into_snapshot(std::string_view rest) const {
    const std::string_view path = rest.substr(0, rest.find_first_of(path_delimiters));
    if (path.empty() || path == "/") {
      return true;
    }
    if (!path.starts_with('/')) {
      return false;
    }
    if (const std::size_t wild = path.find_first_of(path_wildcards); wild != std::string::npos) {
      return is_whole(path.substr(0, path.rfind('/', wild)));
    }
    // A name may have spaces, in a word of its own or in quotes.
    return is_whole(path) || is_whole(rest.substr(0, rest.find_first_of("'\"")));
  }

  [[nodiscard]] bool is_whole(std::string_view below) const {
    const fs::path path = (fs::path(below).relative_path() / "").lexically_normal().parent_path();
    if (path.empty() || *path.begin() == "..") {
      return false;
    }
    std::error_code absent;
    const fs::file_status status = fs::symlink_status(snapshot_ / path, absent);
    if (!fs::is_directory(status)) {
      return fs::exists(status);
    }
    // An empty folder is there to be written to.
    return !fs::is_empty(snapshot_ / path, absent) &&
           !std::ranges::binary_search(source_.partial_folders, path.native());
  }

  const UploadSource& source_;
  const fs::path& snapshot_;
};

}  // namespace

void point_into_upload(TaskSpec& spec, const UploadSource& source, const fs::path& snapshot) {
  if (source.paths.empty()) {
    return;
  }
  spec.upload_git = source.git;
  spec.env["JQ_UPLOADED_FROM"] = source.paths.front();
  const PathRedirector redirector(source, snapshot);
  // A job's parameters stay as they were written, since later jobs know its data by them.
  Program& program = spec.program;
  if (!program.job.empty()) {
    for (auto& [key, path] : spec.data) {
      if (!is_named_data(key)) {
        redirector.redirect_source(path);
      }
    }
    return;
  }
  for (std::string& word : program.command) {
    redirector.redirect(word);
  }
  if (program.params.find('/') != std::string::npos) {
    JsonValue params = parse_json(program.params);
    redirector.redirect(params);
    program.params = params.dump();
  }
}

}  // namespace jobq::intake
