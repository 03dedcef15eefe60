#include <algorithm>
#include <array>
#include <format>

#include <nlohmann/json.hpp>
#include <openssl/evp.h>

#include "base/sh_word.hpp"
#include "base/text.hpp"
#include "base/user_folders.hpp"
#include "provisioners/bootstrap/machine_folder.hpp"
#include "provisioners/providers/cloud/account_key.hpp"
#include "provisioners/providers/cloud/fields.hpp"
#include "provisioners/providers/cloud/login.hpp"
#include "provisioners/providers/cloud/start_script.hpp"
#include "provisioners/providers/runpod/catalogue.hpp"
#include "provisioners/providers/runpod/volume.hpp"
#include "provisioners/providers/table.hpp"

namespace jobq::provisioners {
namespace {

using Json = nlohmann::json;
using State = Machine::State;

constexpr std::string_view runpod_sh =
#include "provisioners/providers/runpod/start.sh.inc"
    ;

constexpr const char* usual_gpu_image = "runpod/pytorch:1.0.2-cu1281-torch280-ubuntu2404";
constexpr const char* usual_cpu_image = "runpod/base:1.0.2-ubuntu2404";

/// Where a GPU pod without a network volume mounts a disk that survives a stop.
constexpr const char* host_volume_path = "/jobq-kept";
constexpr int smallest_host_volume_gb = 10;

constexpr std::size_t most_types_tried = 6;

/// Dollars a month for a GB of a pod's disk or host volume, and of that volume while it is stopped.
constexpr double disk_price = 0.10;
constexpr double stopped_volume_price = 0.20;

constexpr const char* start_command =
    "echo $JOBQ_START | base64 -d >/tmp/jobq-start && exec sh /tmp/jobq-start";

std::string base64(const std::string& text) {
  std::string encoded((text.size() + 2) / 3 * 4 + 1, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(text.data()),
                                 static_cast<int>(text.size())));
  return encoded;
}

State state_of(const std::string& status, bool has_run) {
  if (status == "RUNNING") {
    return State::running;
  }
  if (status == "EXITED" || (status == "ERROR" && has_run)) {
    return State::stopped;
  }
  return status == "ERROR" ? State::broken : State::starting;
}

/// A lack of stock has the same status as a broken rule, so only the words tell.
bool is_sold_out(const ApiReply& reply) {
  constexpr auto signs = std::to_array<std::string_view>(
      {"available", "availability", "capacity", "stock", "resources", "free gpus"});
  const std::string detail = lowercase(text_at(reply.body, "detail"));
  return reply.status == 400 && std::ranges::any_of(signs, [&](std::string_view sign) {
           return detail.find(sign) != std::string::npos;
         });
}

/// A pod's `cost` leaves out its disks.
double price_of_disks(const JsonValue& pod, bool is_stopped) {
  const double volume_gb = number_at(pod, "mounts.persistent.size").value_or(0);
  const double disk_gb = number_at(pod, "disk").value_or(0);
  return (is_stopped ? volume_gb * stopped_volume_price : (volume_gb + disk_gb) * disk_price) /
         hours_in_month;
}

/// What to ask for, the cheapest first.
struct Plan {
  Shape shape;
  std::vector<PodType> types;
  /// Nullopt too if the pool's volume is yet to be made.
  std::optional<NetworkVolume::Place> volume;
};

KeyPlaces runpod_key_places(const Environment& environment) {
  return {.variable = "RUNPOD_API_KEY",
          .files = {home_folder(environment) / ".runpod/config.toml"}};
}

class RunpodProvisioner : public Provisioner {
 public:
  explicit RunpodProvisioner(const ProvisionerContext& context)
      : context_(context),
        api_("RunPod", base_url(context.environment), runpod_key_places(context.environment),
             context.environment),
        login_(context) {
    if (!context.pool.worker.volumes.empty()) {
      volume_.emplace(api_, context);
    }
  }

  Offer quote(const Order& order) override {
    const Plan plan = plan_for(order);
    Offer offer = plan.types.front().offer;
    offer.description += " in " + plan.types.front().data_centres.front();
    offer.description += volume_ ? ", with " + volume_->describe(plan.volume) : "";
    return offer;
  }

  Machine create(const Order& order) override {
    Plan plan = plan_for(order);
    if (volume_ && !plan.volume) {
      plan.volume = volume_->make(plan.types.front().data_centres.front());
      keep_to(plan, {plan.volume->data_centre});
    }
    plan.types.resize(std::min(plan.types.size(), most_types_tried));
    Rejections rejections;
    for (const PodType& type : plan.types) {
      const Order priced = at_price(order, plan.types.front().offer, type.offer);
      const ApiReply reply =
          api_.call_once({"rent a pod", "POST", "/v2/pods", request_for(priced, plan, type)});
      if (reply.ok() && !name_at(reply.body, "id").empty()) {
        Machine machine = machine_in(reply.body, order.id);
        if (machine.offer.price_per_hour == 0) {
          machine.offer.price_per_hour = type.offer.price_per_hour;
        }
        return machine;
      }
      if (reply.status == 404 || reply.status == 413 || reply.status == 422) {
        throw UserError(reply.complaint + "; check the pool's --image, --disk and --volume");
      }
      // These two may concern only this type.
      if (reply.status != 400 && reply.status != 403) {
        throw ProviderError(reply.complaint);
      }
      rejections.note(reply.complaint, is_sold_out(reply));
    }
    rejections.raise();
  }

  std::vector<Machine> list() override {
    std::vector<Machine> machines;
    for (const JsonValue& pod : list_at_runpod(api_, "list the pods", "/v2/pods", "pods")) {
      const auto id = id_in_label(context_, text_at(pod, "name"));
      if (id && text_at(pod, "status") != "TERMINATED") {
        machines.push_back(machine_in(pod, *id));
      }
    }
    return machines;
  }

  void destroy(const Machine& machine) override {
    const ApiReply reply = api_.call({"delete a pod", "DELETE", path_of(machine)});
    if (!reply.ok() && reply.status != 404) {
      throw ProviderError(reply.complaint);
    }
    login_.forget(machine.instance);
  }

  void resume(const Machine& machine) override {
    // The stop has erased its host key. That comes first, in case the reply is lost.
    login_.unpin(machine.instance);
    const ApiReply reply =
        api_.call({"start a pod", "POST", path_of(machine) + "/action", R"({"action":"start"})"});
    const bool is_starting_already = reply.status == 409;
    if (!reply.ok() && !is_starting_already) {
      throw ProviderError(reply.complaint);
    }
  }

  void check_key() override {
    list();
    api_.check_permission({"rent and delete pods", "DELETE", "/v2/pods/jobqnosuchpod"});
  }

  std::optional<double> volume_price() override { return volume_ ? volume_->price_per_hour() : 0; }

 private:
  static BaseUrl base_url(const Environment& environment) {
    BaseUrl url = read_base_url(environment, "RUNPOD_URL", "https://api.runpod.io");
    if (constexpr std::string_view version = "/v2"; url.text.ends_with(version)) {
      url.text.resize(url.text.size() - version.size());
    }
    return url;
  }

  static std::string path_of(const Machine& machine) {
    if (machine.instance.empty()) {
      throw ProviderError("RunPod has listed a pod without its id");
    }
    return "/v2/pods/" + machine.instance;
  }

  static void keep_to(Plan& plan, const std::vector<std::string>& centres) {
    for (PodType& type : plan.types) {
      std::erase_if(type.data_centres, [&](const std::string& centre) {
        return std::ranges::find(centres, centre) == centres.end();
      });
    }
    std::erase_if(plan.types, [](const PodType& type) { return type.data_centres.empty(); });
    if (plan.types.empty()) {
      throw NoOfferError(std::format(
          "RunPod has no stock of {} in {}", plan.shape.describe(),
          plan.volume ? centres.front() + ", where the volume is" : "a data centre with volumes"));
    }
  }

  bool has_usual_image() const { return context_.pool.rental.image.empty(); }

  /// RunPod gives none to a CPU pod, or beside a network volume.
  int host_volume_gb(const Shape& shape) const {
    return volume_ || shape.gpus == 0 ? 0 : std::max(shape.disk_gb, smallest_host_volume_gb);
  }

  Plan plan_for(const Order& order) {
    Plan plan{.shape = shape_for(context_.pool, order)};
    plan.types = find_pod_types(api_, plan.shape);
    for (PodType& type : plan.types) {
      type.offer.price_per_hour +=
          (plan.shape.disk_gb + host_volume_gb(plan.shape)) * disk_price / hours_in_month;
    }
    if (volume_) {
      plan.volume = volume_->find();
      keep_to(plan,
              plan.volume ? std::vector{plan.volume->data_centre} : volume_->possible_centres());
    }
    return plan;
  }

  static Json gpu_for(const Shape& shape, const PodType& type) {
    Json gpu = {{"id", type.id}, {"count", type.gpus}, {"minCudaVersion", shape.cuda.version}};
    if (shape.cpus > type.gpus) {
      gpu["minVcpuCountPerGpu"] = (shape.cpus + type.gpus - 1) / type.gpus;
    }
    if (shape.memory_gb > 0) {
      gpu["minRamPerGpu"] = (shape.memory_gb + type.gpus - 1) / type.gpus;
    }
    return gpu;
  }

  std::string request_for(const Order& order, const Plan& plan, const PodType& type) const {
    Json request = {{"name", machine_label(context_, order.id)},
                    {"image", context_.pool.rental.image},
                    {"cloud", "SECURE"},
                    {"disk", plan.shape.disk_gb},
                    {"ports", Json::array({"22/tcp"})},
                    {"startSsh", true},
                    {"entrypoint", Json::array({"sh", "-c", start_command})}};
    if (has_usual_image()) {
      request["image"] = type.gpus > 0 ? usual_gpu_image : usual_cpu_image;
    }
    if (type.gpus > 0) {
      request["gpu"] = gpu_for(plan.shape, type);
    } else {
      request["cpu"] = {{"id", type.id}, {"vcpuCount", type.cpus}};
    }
    std::string lasting_folder;
    if (plan.volume) {
      lasting_folder = volume_->path();
      request["dataCenterIds"].push_back(plan.volume->data_centre);
      request["mounts"]["network"].push_back(
          {{"volumeId", plan.volume->id}, {"path", lasting_folder}});
    } else if (const int size = host_volume_gb(plan.shape); size > 0) {
      lasting_folder = host_volume_path;
      request["mounts"]["persistent"] = {{"size", size}, {"path", lasting_folder}};
    }
    const std::string key = login_.public_key();
    // A stop erases the pod's own disk, so the watchdog saves its folder here first.
    const std::string archive =
        lasting_folder.empty()
            ? ""
            : std::format("{}/.jobq-{}.tar", lasting_folder, machine_name(context_, order.id));
    const std::string script = std::format("archive={}\n", sh_word(archive)) +
                               start_script(context_, order, api_.url(), key, runpod_sh);
    // Without PUBLIC_KEY, `startSsh` would put in the keys of the whole account.
    request["env"] = {{"PUBLIC_KEY", key}, {"JOBQ_START", base64(script)}};
    return request.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  static std::string describe(const JsonValue& pod) {
    const std::string gpu = words_at(pod, "gpu.id");
    const std::string centre = words_at(pod, "dataCenterId");
    return (gpu.empty() ? std::format("{} CPUs ({})", words_at(pod, "cpu.vcpuCount"),
                                      words_at(pod, "cpu.id"))
                        : std::format("{} x {}", words_at(pod, "gpu.count"), gpu)) +
           (centre.empty() ? "" : " in " + centre);
  }

  Machine machine_in(const JsonValue& pod, MachineId id) const {
    Machine machine{.id = id,
                    .instance = name_at(pod, "id"),
                    .detail = words_at(pod, "status"),
                    .offer = {.description = describe(pod),
                              .price_per_hour = number_at(pod, "cost").value_or(0)}};
    const bool has_run = login_.has_reached(machine.instance);
    machine.state = state_of(machine.detail, has_run);
    if (machine.state == State::running) {
      // RunPod's SSH proxy carries only a terminal.
      machine.access = login_.access(machine.instance, name_at(pod, "ssh.direct.host"),
                                     number_at(pod, "ssh.direct.port"));
      machine.state = machine.access ? State::running : State::starting;
    }
    if (!has_run) {
      refuse_if_dearer(machine, context_.pool.rental);
    }
    // A price of zero stands for one that is not known yet.
    if (const bool is_stopped = machine.state == State::stopped;
        is_stopped || machine.offer.price_per_hour > 0) {
      machine.offer.price_per_hour += price_of_disks(pod, is_stopped);
    }
    return machine;
  }

  ProvisionerContext context_;
  Api api_;
  Login login_;
  std::optional<NetworkVolume> volume_;
};

}  // namespace

std::unique_ptr<Provisioner> make_runpod_provisioner(const ProvisionerContext& context) {
  return std::make_unique<RunpodProvisioner>(context);
}

}  // namespace jobq::provisioners
