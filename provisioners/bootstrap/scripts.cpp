#include "provisioners/bootstrap/scripts.hpp"

#include <format>

#include "base/installation.hpp"
#include "base/text.hpp"
#include "provisioners/bootstrap/bundle.hpp"
#include "provisioners/bootstrap/machine_folder.hpp"

namespace jobq::provisioners {
namespace {

constexpr std::string_view machine_functions =
#include "provisioners/bootstrap/machine.sh.inc"
    ;

constexpr std::string_view set_up_opening =
#include "provisioners/bootstrap/set_up.sh.inc"
    ;

std::string set_up_script(const WorkerSetup& setup) {
  std::string script(set_up_opening);
  for (const std::string& command : setup.commands) {
    script += "jobq_run " + sh_word(command) + "\n";
  }
  return script + "jobq_save\n";  // A command may have replaced the trap that does this.
}

std::vector<std::string> worker_options(const PoolSpec& pool) {
  const WorkerSetup& setup = pool.worker;
  std::vector<std::string> options{"--pool=" + sh_word(pool.name)};
  if (!setup.storage.empty()) {
    options.push_back("--storage=" + sh_path(setup.storage));
  }
  if (pool.is_rented) {
    // A container that is started again may have another name, and must still find its results.
    options.emplace_back(R"(--folder="$dir"/host)");
  } else if (!setup.folder.empty()) {
    options.push_back("--folder=" + jobq_folder(pool) + R"sh(/hosts/"$(uname -n)")sh");
  }
  for (const auto& [name, volume] : setup.volumes) {
    options.push_back("--volume=" + sh_word(name + "=") + sh_path(volume.path));
  }
  for (const auto& [key, value] : setup.labels) {
    options.push_back("--label=" + sh_word(key + "=" + value));
  }
  if (setup.cpus) {
    options.push_back(std::format("--cpus={}", *setup.cpus));
  }
  if (setup.memory) {
    options.push_back(std::format("--memory={}", *setup.memory));
  }
  if (!setup.devices.empty()) {
    options.push_back("--devices=" + sh_word(setup.devices));
  }
  if (!setup.container_command.empty()) {
    options.push_back("--container-command=" + sh_word(setup.container_command));
  }
  if (!setup.copy_command.empty()) {
    options.push_back("--copy-command=" + sh_word(setup.copy_command));
  }
  if (setup.lease) {
    options.push_back(std::format("--lease={}ms", setup.lease->count()));
  }
  return options;
}

/// Kept on the machine as $dir/start, which takes more options for the worker.
std::string worker_start_script(const PoolSpec& pool, const Access& access,
                                const ProgramPlaces& places) {
  std::string script = "root=" + jobq_folder(pool) + " dir=${0%/*}\n";
  if (!pool.worker.commands.empty()) {
    script += ". \"$dir/environment\"\n";
  }
  const auto set_for_tasks = [](std::string_view name, const std::string& value) {
    return std::format("export {0}={1} JQ_POOL_VARIABLES=\"$JQ_POOL_VARIABLES {0}\"\n", name,
                       value);
  };
  if (!places.uv.empty()) {
    script += set_for_tasks("JQ_UV", places.uv);
  }
  if (!places.libtorch.empty()) {
    script += set_for_tasks("JQ_LIBTORCH", places.libtorch);
  }
  if (!places.jobs.empty()) {
    script += set_for_tasks("JQ_JOBS_PREFIX", places.jobs);
  } else if (!access.has_programs && (access.starts_worker || pool.worker.shared_home)) {
    // A cluster's nodes, and hosts that share the home folder, may well see this installation.
    const std::string own = sh_word(bin_folder().parent_path().native());
    script += "[ ! -x " + own + "/bin/jq-job ] || " + set_for_tasks("JQ_JOBS_PREFIX", own);
  }
  return script + std::format("exec {}/bin/jq-worker --listen \"$dir\" {} \"$@\"\n", places.worker,
                              join(worker_options(pool), " "));
}

}  // namespace

std::string machine_prelude(const ProvisionerContext& context, MachineId machine,
                            const Access& access) {
  return std::format("cd 2>/dev/null\nroot={} dir={} machine={} in_batch_job={}\n{}",
                     jobq_folder(context.pool), machine_folder(context, machine),
                     sh_word(machine_name(context, machine)), access.starts_worker,
                     machine_functions);
}

std::string start_up_script(const PoolSpec& pool, const Access& access,
                            const ProgramPlaces& places) {
  const std::string set_up = set_up_script(pool.worker);
  const std::string start = worker_start_script(pool, access, places);
  const std::string commands = sha256_of(join(pool.worker.commands, std::string(1, '\0')));
  std::string script;
  if (!pool.worker.commands.empty()) {
    script += std::format("set_up {} {}\n", sh_word(set_up), commands);
  }
  if (!pool.worker.jobs_prefix.empty()) {
    script += "check_jobs_prefix " + places.jobs + "\n";
  }
  return script + std::format("start_worker {}/bin/jq-worker {} {} {}", places.worker,
                              sh_word(start), sha256_of(start + commands),
                              sh_word(join(places.bundles, " ")));
}

}  // namespace jobq::provisioners
