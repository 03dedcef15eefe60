#include "queue/protocol/pool_hosts.hpp"

#include "base/sh_word.hpp"

namespace jobq::protocol {

SshTarget pool_target(const SshSettings& settings, const std::string& host) {
  SshTarget target = parse_ssh_target(host);
  target.config = settings.config;
  target.transport = settings.transport;
  return target;
}

std::string jobq_folder(const PoolSpec& pool) {
  return sh_path(pool.worker.folder.empty() ? ".local/state/jobq" : pool.worker.folder);
}

std::string machine_name(const std::string& queue_id, MachineId machine) {
  return queue_id + "-" + std::to_string(machine);
}

std::string machine_folder(const PoolSpec& pool, const std::string& queue_id, MachineId machine) {
  return jobq_folder(pool) + sh_word("/machines/" + machine_name(queue_id, machine));
}

}  // namespace jobq::protocol
