#include "workers/uv/environment_key.hpp"

#include <boost/hash2/sha2.hpp>

#include "base/processes.hpp"
#include "base/text.hpp"
#include "base/user_folders.hpp"

namespace jobq::workers {
namespace {

/// The name and uv's own tables. The lock file has all else that counts.
std::string settings_in(const fs::path& pyproject) {
  std::string settings;
  std::string table;
  for (const std::string& line : split(read_file(pyproject).value_or(""), '\n')) {
    if (trim(line).starts_with('[')) {
      table = trim(line);
    }
    if (table.find("tool.uv") != std::string::npos || table.starts_with("[tool]") ||
        (table.starts_with("[project]") && line.starts_with("name"))) {
      settings += line + "\n";
    }
  }
  return settings;
}

/// The others leave the result as it is, and are set for the commands that uv runs.
bool is_uv_setting(std::string_view name) {
  return name.starts_with("UV_") && !name.starts_with("UV_INTERNAL") &&
         name != "UV_RUN_RECURSION_DEPTH" && name != "UV_CACHE_DIR";
}

}  // namespace

std::string environment_key(const RunRequest& request, const Environment& environment) {
  boost::hash2::sha2_256 hash;
  const auto add = [&](const std::string& name, const std::string& text) {
    if (!text.empty()) {
      hash.update(name.c_str(), name.size() + 1);
      hash.update(text.c_str(), text.size() + 1);
    }
  };
  add("host", host_name());  // Hosts that share the storage may differ in their Python.
  add("choices", join(request.choices, "\n"));
  for (const auto& [name, value] : environment) {
    add(name, is_uv_setting(name) ? value : "");
  }
  std::vector<fs::path> folders = request.folders();
  folders.push_back(config_folder(environment) / "uv");
  for (const fs::path& folder : folders) {
    for (const char* name : {".python-version", ".python-versions", "uv.toml"}) {
      add(name, read_file(folder / name).value_or(""));
    }
    add("pyproject.toml", settings_in(folder / "pyproject.toml"));
    add("uv.lock", request.script.empty() ? read_file(folder / "uv.lock").value_or("") : "");
  }
  if (!request.script.empty()) {
    add("metadata", request.metadata);
    add("script's lock", read_file(request.script.native() + ".lock").value_or(""));
  }
  return to_string(hash.result()).substr(0, 20);
}

}  // namespace jobq::workers
