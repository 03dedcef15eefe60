#include "workers/run/preparation.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/plain_path.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/intake/job_command.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/model/placeholders.hpp"
#include "queue/model/preload.hpp"
#include "queue/storage/volumes.hpp"
#include "workers/probe/permission.hpp"
#include "workers/run/inputs_file.hpp"
#include "workers/run/rank_variables.hpp"
#include "workers/run/step_support.hpp"
#include "workers/run/strays.hpp"
#include "workers/run/uv_support.hpp"
#include "workers/run/wandb_variables.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

/// A task may enqueue tasks, and a service may: these describe the submitter, not the new task.
bool is_submitters_own(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"JQ_ATTACHMENT", "JQ_CHECKPOINT", "JQ_PASSED_THROUGH", preload_variable, "JQ_RESUMED",
       "JQ_UPLOAD", "JQ_UPLOADED_FROM", "JQ_WAKE", "JQ_WAS_RENTED", "NOTIFY_SOCKET", "WATCHDOG_PID",
       "WATCHDOG_USEC"});
  return std::ranges::count(names, name) > 0 || name.starts_with("JQ_VOLUME_") ||
         name.starts_with("JQ_VALUE_") || name == "JQ_COPIES" || is_data_variable(name);
}

std::string resolve_if_set(const storage::Storage& storage, const std::string& relative) {
  return relative.empty() ? "" : storage.resolve(relative).string();
}

void set_allotment(Environment& environment, const protocol::Start& start,
                   const std::vector<std::string>& gpus, const Workplace& workplace) {
  environment["JQ_CPUS"] = std::to_string(start.needs.cpus);
  environment.try_emplace("OMP_NUM_THREADS", std::to_string(start.needs.cpus));
  std::vector<std::string> cuda_names(gpus.size());
  std::ranges::transform(gpus, cuda_names.begin(),
                         [&](const std::string& id) { return workplace.cuda_names.at(id); });
  environment["CUDA_VISIBLE_DEVICES"] = join(cuda_names, ",");
  environment["JQ_GPUS"] = join(gpus, ",");
  if (!start.gpus.empty()) {
    // Devices are numbered as NVML and nvidia-smi do it. CUDA's own default is fastest first.
    environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  }
}

void set_volumes(RunOrder& order, const protocol::Start& start, const Workplace& workplace) {
  for (const std::string& name : start.needs.volumes) {
    order.environment[storage::volume_variable(name)] = workplace.volumes.at(name);
  }
  for (const std::string& name : start.queue_volumes) {
    order.environment[storage::volume_variable(name)] = order.volumes.emplace_back(
        start.needs.volumes.contains(name)
            ? workplace.volumes.at(name)
            : workplace.storage.resolve(storage::volume_path(name)).native());
  }
}

void offer_clients(Environment& environment, const Workplace& workplace) {
  const auto path = environment.try_emplace("PATH", "/usr/local/bin:/usr/bin:/bin").first;
  // One link serves all the queue's workers.
  const fs::path bin = workplace.spool.bin();
  const fs::path spools = bin.parent_path().parent_path();
  path->second =
      (path_for_list(spools) / bin.lexically_relative(spools)).string() + ":" + path->second;

  const std::string python = path_for_list(share_folder() / "python");
  std::string& python_path = environment["PYTHONPATH"];
  if (!python_path.ends_with(python)) {
    python_path += (python_path.empty() ? "" : ":") + python;
  }
  add_python_startup(environment);
  // Python holds back what it prints to a pipe, and `jq logs -f` would show nothing for minutes.
  environment.try_emplace("PYTHONUNBUFFERED", "1");
}

/// Has programs and modules found in the task's copy, and not in the folder that was uploaded.
void search_the_copy(Environment& environment, const RunOrder& order) {
  environment["JQ_UPLOAD"] = order.cwd;
  const std::string original = value_of(environment, "JQ_UPLOADED_FROM");
  if (original.empty()) {
    return;
  }
  std::vector<std::string> folders;
  for (const std::string& folder : split(environment["PATH"], ':')) {
    // The original stays behind it, for the programs that are built there and that git ignores.
    if ((folder + "/").starts_with(original + "/")) {
      folders.push_back(path_for_list(order.cwd).string() + folder.substr(original.size()));
    }
    folders.push_back(folder);
  }
  environment["PATH"] = join(folders, ":");
}

Millis duration_in(const Environment& environment, const std::string& name, Millis fallback) {
  const std::string text = value_of(environment, name);
  try {
    return text.empty() ? fallback : parse_duration(text);
  } catch (const UsageError& error) {
    throw UserError(name + ": " + error.what());
  }
}

}  // namespace

Environment inherited_environment(const protocol::Start& start) {
  Environment environment = start.environment ? *start.environment : current_environment();
  std::erase_if(environment,
                [](const auto& variable) { return is_submitters_own(variable.first); });
  forget_submitters_rank(environment);
  forget_submitters_wandb_run(environment);
  if (value_of(environment, "OMP_NUM_THREADS") == value_of(environment, "JQ_CPUS")) {
    environment.erase("OMP_NUM_THREADS");  // A worker set it, not the user.
  }
  // What a pool's set-up commands changed holds for the submitter's environment too.
  static const Environment own = current_environment();
  for (const std::string& name : nonempty_parts(value_of(own, "JQ_POOL_VARIABLES"), ' ')) {
    environment.erase(name);
    if (const auto variable = own.find(name); variable != own.end()) {
      environment.insert(*variable);
    }
  }
  // The task runs in its worker's Slurm job, if in any, and not in its submitter's.
  const auto describes_slurm_job = [](const auto& variable) {
    return variable.first.starts_with("SLURM") && variable.first != "SLURM_CONF";
  };
  std::erase_if(environment, describes_slurm_job);
  std::ranges::copy_if(own, std::inserter(environment, environment.end()), describes_slurm_job);
  for (const auto& [name, value] : start.extra_environment) {
    environment[name] = value;
  }
  return environment;
}

RunOrder prepare_run(const protocol::Start& start, const Workplace& workplace,
                     const DataPlaces& data, const std::optional<protocol::Launch>& launch) {
  const storage::Storage& storage = workplace.storage;
  const Spool& spool = workplace.spool;
  const RunId& run = start.id;
  // An image has its own PATH and libraries, which the submitter's variables would hide.
  const bool has_image = !start.program.image.empty();
  RunOrder order{.environment = has_image ? start.extra_environment : inherited_environment(start),
                 .cwd = workplace.cwd_of(start),
                 .upload = resolve_if_set(storage, start.upload),
                 .attempt = run.attempt,
                 .stamp = storage.resolve(storage::Storage::stamp(run.task)),
                 .output = storage.resolve(storage::Storage::output(run.task)),
                 .log = storage.resolve(storage::Storage::log(run)),
                 .log_limit = workplace.log_limit,
                 .events = spool.events(run),
                 .staging = storage.resolve(storage::Storage::staging(run)),
                 .exit_record = spool.exit_record(run),
                 .plain_exit_record = spool.plain_exit_record(),
                 .timeout_ms = start.policy.timeout.value_or(Millis(0)).count(),
                 .grace_ms = start.policy.grace.count(),
                 .memory = start.needs.memory,
                 .cgroups = workplace.cgroups};

  std::vector<Input> inputs = start.inputs;
  for (Input& input : inputs) {
    input.output = resolve_if_set(storage, input.output);
    input.checkpoint = resolve_if_set(storage, input.checkpoint);
    // One that has been retried since this task first started may be writing there.
    order.read_only.push_back(has_ended(input.state) ? input.output : "");
    order.read_only.push_back(input.checkpoint);
  }
  const std::string checkpoint = resolve_if_set(storage, start.checkpoint);
  order.read_only.push_back(checkpoint);
  std::erase(order.read_only, "");
  order.asks_git = start.upload.empty() && !start.cwd.empty();
  Environment& environment = order.environment;
  Program written = start.program;
  bool is_program_final = false;
  bool is_warm = false;
  if (auto preload = environment.extract(preload_variable)) {
    order.preload = std::move(preload.mapped());
  }
  if (!written.job.empty()) {
    intake::JobCommand job = intake::job_command(written.job, inherited_environment(start));
    is_program_final = !job.has_placeholder_in_program;
    written.command = std::move(job.words);
    is_warm = job.is_warm;
  }
  if (is_warm || !order.preload.empty()) {
    order.keep_warm_ms = duration_in(environment, "JQ_KEEP_WARM", 1min).count();
  }
  if (start.needs.is_light()) {
    written.params = "{}";  // The placeholders in them are its children's.
  }
  const std::string upload = start.upload.empty() ? "" : order.cwd;
  const DataSets named_data = offer_data(start, data, upload, written, environment);
  ExpandedProgram program =
      expand_placeholders(written, {.output = order.output,
                                    .checkpoint = checkpoint,
                                    .inputs = inputs,
                                    .upload = upload,
                                    .python = value_of(environment, "JQ_PYTHON"),
                                    .data = named_data});
  order.command = std::move(program.command);
  if (is_program_final) {
    order.command.front() = written.command.front();
  }

  if (!inputs.empty()) {
    write_file(spool.inputs(run), inputs_json(inputs));
  }
  environment.merge(program.variables);
  environment["PWD"] = order.cwd;
  environment["JQ_QUEUE"] = workplace.queue;
  environment["JQ_TASK"] = std::to_string(run.task);
  environment["JQ_ATTEMPT"] = std::to_string(run.attempt);
  environment["JQ_PARAMS"] = start.needs.is_light() ? start.program.params : program.params;
  environment["JQ_OUTPUT"] = order.output;
  environment["JQ_STAGING"] = order.staging;
  environment["JQ_EVENTS"] = order.events;
  environment["JQ_INPUTS"] = inputs.empty() ? spool.no_inputs() : spool.inputs(run);
  environment[std::string(marker_variable)] = spool.marker(run);
  if (!checkpoint.empty()) {
    environment["JQ_CHECKPOINT"] = checkpoint;
  }
  if (start.checkpoint.starts_with(storage::Storage::checkpoints(run.task) + "/")) {
    environment["JQ_RESUMED"] = "1";
  }
  if (!start.attachment.empty()) {
    environment["JQ_ATTACHMENT"] = storage.resolve(start.attachment);
  }
  set_allotment(environment, start, launch ? launch->gpus : start.gpus, workplace);
  set_volumes(order, start, workplace);
  allow_probes(environment, ptrace_scope());
  offer_clients(environment, workplace);
  if (!start.upload.empty()) {
    search_the_copy(environment, order);
  }
  prepare_for_uv(environment, order.command, start, storage);
  set_step_variables(environment, run, workplace);
  set_wandb_variables(environment, start, storage.folder().filename());
  if (launch) {
    set_rank_variables(environment, start, *launch);
    order.patience_ms = duration_in(environment, "JQ_RANK_PATIENCE", 1min).count();
  }
  if (start.policy.stall) {
    order.patience_ms = start.policy.stall->count();
    order.watches_for_stall = true;
  }
  return order;
}

}  // namespace jobq::workers
