#include "jobs/workflow/engine/placement.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/amounts.hpp"

namespace jobq::workflow {
namespace {

std::vector<const Node*> containers_of(const Template& leaf) {
  std::vector<const Node*> containers = {&leaf.body()};
  for (const Node& sidecar : leaf.node["sidecars"].items) {
    containers.push_back(&sidecar);
  }
  return containers;
}

/// From `side` of its resources, or else from the other.
double amount_of(const Node& container, const char* resource, const char* side,
                 const Scope& scope) {
  for (const char* each : {side, "requests", "limits"}) {
    if (const auto amount = quantity(container["resources"][each][resource], scope)) {
      return *amount;
    }
  }
  return 0;
}

void add_resources(Json& needs, const Template& leaf, const Scope& scope) {
  const auto total = [&](const char* resource, const char* side) {
    double sum = 0;
    for (const Node* container : containers_of(leaf)) {
      sum += amount_of(*container, resource, side, scope);
    }
    return sum;
  };
  if (const double cpus = std::ceil(total("cpu", "requests") - 1e-6); cpus > 1) {
    needs["cpus"] = std::llround(cpus);
  }
  // A task is stopped when it passes its memory, so that is the limit where there is one.
  if (amount_of(leaf.body(), "memory", "limits", scope) > 0) {
    needs["memory"] = std::llround(total("memory", "limits"));
  }
  if (const double gpus = total("nvidia.com/gpu", "limits"); gpus > 0) {
    needs["gpus"] = gpus;
  }
}

step::Volume volume_named(const std::string& name, const Workflow& workflow, const Run& run,
                          const Template& leaf, const Scope& scope) {
  using enum step::Volume::Kind;
  const Node& own = leaf.node["volumes"].named(name);
  const Node& volume = own ? own : workflow.spec()["volumes"].named(name);
  if (const Node& host = volume["hostPath"]) {
    const std::string type = scope.fill(host["type"]);
    if (type == "FileOrCreate") {
      throw Error("the type 'FileOrCreate' is not supported; make the file, and use 'File'",
                  host["type"].line);
    }
    return {type == "DirectoryOrCreate" ? host_folder : host_path, scope.fill(host["path"])};
  }
  if (volume["persistentVolumeClaim"]) {
    return {lasting, scope.fill(volume["persistentVolumeClaim"]["claimName"])};
  }
  if (volume) {
    return {empty_dir};
  }
  if (std::ranges::count(workflow.claims(), name) == 0) {
    throw Error("there is no volume or claim " + quote(name));
  }
  return {run.volumes.contains(name) ? lasting : claim, name};
}

}  // namespace

Texts read_selector(const Node& selector, const Scope& scope) {
  Texts labels;
  for (const Node& label : selector.items) {
    // Older files of Onepanel spell out the key, which differs from cloud to cloud.
    const bool is_pool =
        label.key == "{{.NodePoolLabel}}" || label.text == "{{workflow.parameters.sys-node-pool}}";
    labels[is_pool ? "pool" : scope.fill(label.key)] = scope.fill(label);
  }
  return labels;
}

std::map<std::string, step::Volume> volumes_of(const Workflow& workflow, const Run& run,
                                               const Template& leaf, const Scope& scope) {
  std::map<std::string, step::Volume> volumes;
  for (const Node* container : containers_of(leaf)) {
    for (const Node& mount : (*container)["volumeMounts"].items) {
      const std::string name = scope.fill(mount["name"]);
      volumes[name] =
          at_line(mount.line, [&] { return volume_named(name, workflow, run, leaf, scope); });
    }
  }
  return volumes;
}

Json needs_of(const Workflow& workflow, const Run& run, const Call& call, const Scope& scope) {
  const Template& leaf = workflow.find(call.template_name);
  Json needs = Json::object();
  Texts selector = read_selector(leaf.node["nodeSelector"], scope);
  selector = selector.empty() ? call.selector : selector;
  selector = selector.empty() ? read_selector(workflow.spec()["nodeSelector"], scope) : selector;
  for (const auto& [key, value] : selector) {
    (key == "pool" ? needs : needs["labels"])[key] = value;
  }
  add_resources(needs, leaf, scope);
  for (const auto& [name, volume] : volumes_of(workflow, run, leaf, scope)) {
    if (volume.kind == step::Volume::Kind::lasting) {
      needs["volumes"].push_back(volume.source);
    }
  }
  return needs;
}

Json time_limits_of(const Template& leaf, const Scope& scope) {
  constexpr std::int64_t ten_years = 3650LL * 24 * 3600;
  const auto timeout = whole_number(leaf.node["activeDeadlineSeconds"], scope, 1, ten_years);
  return timeout ? Json{{"timeout", *timeout}} : Json::object();
}

}  // namespace jobq::workflow
