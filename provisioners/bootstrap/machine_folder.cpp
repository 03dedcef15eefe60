#include "provisioners/bootstrap/machine_folder.hpp"

namespace jobq {

std::string sh_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  }
  return word + "'";
}

std::string sh_path(std::string_view path) {
  if (path.starts_with('/')) {
    return sh_word(path);
  }
  if (path == "~") {
    return R"("$HOME")";
  }
  return R"("$HOME"/)" + sh_word(path.substr(path.starts_with("~/") ? 2 : 0));
}

std::string jobq_folder(const PoolSpec& pool) {
  return sh_path(pool.worker.folder.empty() ? ".local/state/jobq" : pool.worker.folder);
}

std::string machine_name(const ProvisionerContext& context, MachineId machine) {
  return context.queue_id + "-" + std::to_string(machine);
}

std::string machine_folder(const ProvisionerContext& context, MachineId machine) {
  return jobq_folder(context.pool) + sh_word("/machines/" + machine_name(context, machine));
}

}  // namespace jobq
