#include "queue/serve/validation.hpp"

#include <algorithm>
#include <climits>

#include "base/json_value.hpp"
#include "base/text.hpp"
#include "queue/intake/limits.hpp"
#include "queue/intake/spec_checks.hpp"
#include "queue/model/ports.hpp"
#include "queue/model/sample_names.hpp"
#include "queue/serve/child_data.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/storage/volumes.hpp"

namespace jobq::serve {
namespace {

void require(bool holds, const std::string& complaint) {
  if (!holds) {
    throw UserError(complaint);
  }
}

bool is_name(const std::string& text) {
  return text.size() <= intake::limits::name_bytes && is_utf8(text);
}

// As much as the options of `jq enqueue` and `jq-worker` allow, or more.
constexpr int million = 1'000'000;
constexpr int most_gpus = 1024;
constexpr int most_ranks = 4096;
constexpr std::int64_t most_memory = std::int64_t{1} << 50;
constexpr Millis longest_time = std::chrono::years(100);
constexpr std::size_t longest_error = 64 * intake::limits::kibibyte;

bool is_up_to(std::int64_t number, std::int64_t most) {
  return number >= 0 && number <= most;
}

/// One that can be added to a time without overflow.
bool is_duration(std::optional<Millis> duration) {
  return !duration || is_up_to(duration->count(), longest_time.count());
}

bool are_names(const std::set<std::string>& names, std::size_t most) {
  return names.size() <= most && std::ranges::all_of(names, is_name);
}

bool are_labels(const Labels& labels) {
  return labels.size() <= intake::limits::pairs &&
         std::ranges::all_of(labels, [](const auto& label) {
           return is_name(label.first) && is_name(label.second);
         });
}

void cut_to(std::string& text, std::size_t bytes) {
  text.resize(std::min(text.size(), bytes));
}

/// Our parser lets a byte-order mark pass, on which SQLite would fail a query over all the tasks.
void rewrite_object(std::string& json, const std::string& complaint) {
  const JsonValue value = parse_json(json);
  require(value.is(JsonValue::Kind::object), complaint);
  json = value.dump();
}

/// Or it could put words in the mouth of the queue, such as that a machine is destroyed.
bool is_workers_own(std::string_view kind) {
  return kind == "transfer" || kind.starts_with("worker-") || kind.starts_with("gpu-");
}

void validate_metrics(const Metrics& metrics) {
  for (const auto& [name, value] : metrics) {
    if (is_sample_name(name)) {
      throw UserError(reserved_name_complaint(name));
    }
  }
}

void validate_ports(const protocol::PortsEvent& event) {
  require(event.ports.size() <= most_ports, "there are too many ports");
  for (const auto& [name, port] : event.ports) {
    const std::string complaint = port_complaint(name, port);
    require(complaint.empty(), complaint);
  }
}

void validate_event(protocol::TaskEvent& event, const RunId& run) {
  require(event.rank >= 0, "ranks count from 0");
  if (const auto* checkpoint = std::get_if<protocol::CheckpointEvent>(&event.what)) {
    const std::optional<storage::CheckpointName> name =
        storage::read_checkpoint_name(checkpoint->path);
    const bool is_skipped = checkpoint->path.empty() && checkpoint->part == 0;
    require(is_skipped || (name && name->run == run),
            quote(checkpoint->path) + " is not this run's checkpoint");
    validate_metrics(checkpoint->metrics);
    require(checkpoint->keep.value_or(0) >= 0, "the number of checkpoints to keep is negative");
  } else if (const auto* measured = std::get_if<protocol::MetricsEvent>(&event.what)) {
    validate_metrics(measured->metrics);
  } else if (const auto* ports = std::get_if<protocol::PortsEvent>(&event.what)) {
    validate_ports(*ports);
  } else if (const auto* progress = std::get_if<protocol::ProgressEvent>(&event.what)) {
    require(progress->fraction >= 0 && progress->fraction <= 1, "progress goes from 0 to 1");
  } else if (auto* result = std::get_if<protocol::ResultEvent>(&event.what)) {
    rewrite_object(result->json, "a result must be an object");
  }
}

/// A child gets its dependencies' files, and may run on a machine of the same strangers.
void keep_in_the_family(const TaskSpec& child, TaskId parent, const store::Admission& admission,
                        store::Store& store) {
  const std::string rule = "a task on a rented machine may not ";
  require(child.needs.pool.empty() || child.needs.pool == admission.pool,
          rule + "send children to another pool; enqueue them yourself, with --after");
  require(child.key.empty() && child.after_groups.empty(),
          rule + "use key or after-group, which reach other tasks; use names and after");
  require(!child.limit || store::has_only_children_of(store, child.group, parent),
          rule + "limit a group that holds other tasks; give the children a group of their own");
  for (const std::string& volume : child.queue_volumes) {
    require(store::has_queue_volume(store, parent, volume),
            rule + "give a child the volume " + quote(volume) + ", which it does not have itself");
  }

  std::vector<TaskId> named;
  if (child.from_checkpoint) {
    named.push_back(*child.from_checkpoint);
  }
  for (const Dependency& dependency : child.dependencies) {
    if (const auto* id = std::get_if<TaskId>(&dependency.on)) {
      named.push_back(*id);
    }
  }
  for (const TaskId other : named) {
    require(store::is_kin(store, parent, other),
            rule + "name task " + std::to_string(other) + ", which is not among its inputs");
  }
}

bool is_well_formed(const Needs& needs) {
  return needs.cpus > 0 && needs.cpus <= million && is_up_to(needs.memory, most_memory) &&
         is_up_to(needs.gpu_millis, std::int64_t{most_gpus} * whole_gpu) &&
         is_up_to(needs.ranks, most_ranks) && is_name(needs.pool) && is_name(needs.gpu_type) &&
         are_labels(needs.labels) && are_names(needs.volumes, intake::limits::pairs);
}

bool is_well_formed(const TaskSpec& child) {
  const RunPolicy& policy = child.policy;
  return child.program.command.empty() != child.program.job.empty() && is_name(child.program.job) &&
         is_name(child.name) && is_name(child.group) && is_well_formed(child.needs) &&
         is_up_to(child.limit.value_or(0), million) && is_up_to(policy.retries, million) &&
         is_up_to(child.retention.keep.value_or(0), million) && is_duration(child.delay) &&
         is_duration(child.deadline) && is_duration(policy.backoff) &&
         is_duration(policy.timeout) && is_duration(policy.grace) && is_duration(policy.stall) &&
         child.queue_volumes.size() <= intake::limits::pairs &&
         std::ranges::all_of(child.queue_volumes, storage::is_volume_name);
}

void validate_child(TaskSpec& child, const RunId& parent, const store::Admission& admission,
                    store::Store& store) {
  require(is_well_formed(child), "a child is malformed");
  rewrite_object(child.program.params, "a child's parameters must be an object");
  if (!child.program.image.empty()) {
    intake::checked_image(child.program.image);
  }
  intake::check_needs(child.needs);
  intake::check_size(child);
  require(child.attachment.empty(), "a child cannot have an attachment");
  // Pruning the child would remove whatever this names.
  if (child.upload_git) {
    cut_to(child.upload_git->commit, intake::limits::name_bytes);
  }
  const bool is_snapshot =
      protocol::stays_below(child.upload) &&
      child.upload == storage::Storage::upload(fs::path(child.upload).filename().string());
  require(child.upload.empty() ||
              (admission.is_rented ? storage::is_upload_of(parent, child.upload) : is_snapshot),
          "a child's upload is not this run's");
  if (!child.data.empty()) {
    confine_data(child, parent.task, store);
  }
  if (admission.is_rented) {
    keep_in_the_family(child, parent.task, admission, store);
  }
}

void validate_end(protocol::RunEnd& end, const RunId& run, const store::Admission& admission,
                  store::Store& store) {
  cut_to(end.error, longest_error);
  cut_to(end.last_words, longest_error);
  try {
    require(end.children.size() <= intake::limits::spawn.tasks, "there are too many children");
    intake::check_supervision(end.supervision);
    for (TaskSpec& child : end.children) {
      validate_child(child, run, admission, store);
    }
  } catch (const UserError& error) {
    end.outcome = Outcome::failed;
    end.error = std::string("cannot spawn: ") + error.what();
    end.children.clear();
  }
}

void validate_setting(protocol::RunSetting& setting) {
  cut_to(setting.cwd, PATH_MAX);
  if (setting.git) {
    cut_to(setting.git->commit, intake::limits::name_bytes);
  }
  // Scripts read them as JSON. A start that Linux allows has no more than this.
  try {
    require(setting.params.size() <= intake::limits::word_bytes, "too long");
    parse_json(setting.params);
  } catch (const UserError&) {
    setting.params.clear();
  }
}

/// Other workers read it.
bool is_well_formed(const Capacity& capacity) {
  const auto is_named = [](const Gpu& gpu) {
    return is_name(gpu.id) && is_name(gpu.model) && gpu.unfit_for.empty();
  };
  return is_name(capacity.pool) && is_up_to(capacity.cpus, million) &&
         is_up_to(capacity.memory, most_memory) && capacity.gpus.size() <= most_gpus &&
         std::ranges::all_of(capacity.gpus, is_named) && are_labels(capacity.labels) &&
         are_names(capacity.volumes, intake::limits::pairs);
}

}  // namespace

void validate(protocol::Hello& hello, const store::Admission& admission) {
  // Other workers call as often as the shortest lease asks.
  require(hello.lease >= Millis(500) && is_duration(hello.lease) && !hello.home.empty() &&
              is_name(hello.home) && is_name(hello.name) && is_name(hello.host) &&
              is_name(hello.address) && is_name(hello.process.machine) &&
              is_name(hello.process.boot_id),
          "the worker's name, address or lease is not valid");
  require(is_well_formed(hello.capacity),
          "the worker's CPUs, memory, GPUs, labels or volumes are past the limits");
  if (admission.machine) {
    hello.capacity.pool = admission.pool;
  }
}

void validate(protocol::Request& request, const store::Admission& admission, store::Store& store) {
  for (const protocol::ProbeAnswer& answer : request.answers) {
    require(
        answer.text.size() <= longest_probe_text && answer.problem.size() <= longest_probe_problem,
        "the answer to a probe is too long");
  }
  require(are_names(request.unavailable_gpus, most_gpus), "those are no ids of GPUs");
  for (const auto& [gpu, holder] : request.gpu_holders) {
    require(request.unavailable_gpus.contains(gpu) && is_name(holder), "that is no GPU's holder");
  }
  cut_to(request.paused, intake::limits::name_bytes);
  std::erase_if(request.data_copies, [](const std::string& path) { return !is_name(path); });
  require(request.data_copies.size() <= intake::limits::pairs, "there are too many data sets");
  for (protocol::Notice& notice : request.notices) {
    if (!is_name(notice.kind) || !is_workers_own(notice.kind)) {
      notice.kind = "worker-notice";  // Not refused, as it may come from a later release.
    }
  }
  for (protocol::RunReport& report : request.runs) {
    for (protocol::TaskEvent& event : report.events) {
      validate_event(event, report.id);
    }
    require(!report.bar || (*report.bar >= 0 && *report.bar <= 1), "progress goes from 0 to 1");
    require(is_duration(report.rank_status.idle_for), "no rank has been idle for that long");
    if (!is_name(report.preparation)) {
      report.preparation.clear();
    }
    if (report.setting) {
      validate_setting(*report.setting);
    }
    if (report.end) {
      validate_end(*report.end, report.id, admission, store);
    }
  }
}

}  // namespace jobq::serve
