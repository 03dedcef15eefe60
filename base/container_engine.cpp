#include "base/container_engine.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <sstream>

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/sh_word.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

/// `--mount` and `--gpus` take a line of CSV.
std::string csv_field(const std::string& text) {
  if (text.find_first_of(",\"\n") == std::string::npos) {
    return text;
  }
  std::string field = "\"";
  for (const char letter : text) {
    field.append(letter == '"' ? 2 : 1, letter);
  }
  return field + '"';
}

}  // namespace

ContainerEngine::ContainerEngine(const std::string& command, const Environment& environment) {
  constexpr auto engines =
      std::to_array<std::string_view>({"docker", "podman", "apptainer", "singularity"});
  std::istringstream stream(command);
  const Words words(std::istream_iterator<std::string>(stream), {});
  const auto engine = std::ranges::find_if(words, [&](const std::string& word) {
    return std::ranges::count(engines, fs::path(word).filename().string()) > 0;
  });
  if (engine == words.end()) {
    throw UserError("the worker's --container-command " + quote(command) + " names no engine");
  }
  auto options = engine + 1;
  if (options != words.end() && (*options == "run" || *options == "exec")) {
    ++options;
  }
  name_ = fs::path(*engine).filename();
  program_.assign(words.begin(), engine + 1);
  options_.assign(options, words.end());
  const std::optional<fs::path> found = find_program(words.front(), environment);
  if (!found) {
    throw UserError("the worker's --container-command needs " + quote(words.front()) +
                    ", which is not on the worker's PATH; install it, or give its path");
  }
  program_.front() = *found;
}

std::string ContainerEngine::line(const Words& words) const {
  Words all = program_;
  all.insert(all.end(), words.begin(), words.end());
  std::ranges::transform(all, all.begin(), sh_word);
  return join(all, " ");
}

std::string ContainerEngine::image(const std::string& written) const {
  const bool is_apptainers = written.starts_with('/') || written.starts_with('.') ||
                             written.ends_with(".sif") || written.find("://") != std::string::npos;
  return is_like_docker() || is_apptainers ? written : "docker://" + written;
}

ContainerEngine::Words ContainerEngine::gpu_options(const Words& devices) const {
  if (devices.empty()) {
    return {};
  }
  if (!is_like_docker()) {
    return {"--nv"};
  }
  if (name_ == "docker") {
    return {"--gpus", csv_field("device=" + join(devices, ","))};
  }
  Words options;
  for (const std::string& device : devices) {
    options.insert(options.end(), {"--device", "nvidia.com/gpu=" + device});
  }
  return options;
}

ContainerEngine::Words ContainerEngine::mount_options(const fs::path& source,
                                                      const fs::path& target, bool read_only) {
  return {"--mount", "type=bind," + csv_field("source=" + source.string()) + "," +
                         csv_field("destination=" + target.string()) +
                         (read_only ? ",readonly" : "")};
}

}  // namespace jobq
