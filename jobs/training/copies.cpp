#include "jobs/training/copies.hpp"

#include <map>
#include <ranges>

#include <jobq/task.hpp>

#include "base/environment.hpp"

namespace jobq::training {
namespace {

/// By the longest of the written paths, or of the copies, that holds it.
std::optional<std::string> translate_path(const std::string& path, bool to_copy) {
  const std::string copies = value_of(current_environment(), "JQ_COPIES");
  std::map<std::string, std::string> tops;
  for (const auto& [written, copy] :
       task::Json::from_text(copies.empty() ? "{}" : copies).fields()) {
    const auto here = copy.as<std::string>();
    tops[to_copy ? written : here] = to_copy ? here : written;
  }
  for (const auto& [from, to] : std::views::reverse(tops)) {
    if ((path + "/").starts_with(from + "/")) {
      return to + path.substr(from.size());
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> path_as_written(const std::string& path) {
  return translate_path(path, /*to_copy=*/false);
}

std::string path_on_this_host(const std::string& written) {
  return path_as_written(written) ? written
                                  : translate_path(written, /*to_copy=*/true).value_or(written);
}

}  // namespace jobq::training
