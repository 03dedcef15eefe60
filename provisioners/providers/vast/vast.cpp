#include <algorithm>
#include <format>

#include <nlohmann/json.hpp>

#include "base/user_folders.hpp"
#include "provisioners/providers/cloud/account_key.hpp"
#include "provisioners/providers/cloud/fields.hpp"
#include "provisioners/providers/cloud/login.hpp"
#include "provisioners/providers/cloud/start_script.hpp"
#include "provisioners/providers/table.hpp"
#include "provisioners/providers/vast/offers.hpp"

namespace jobq::provisioners {
namespace {

using Json = nlohmann::json;
using State = Machine::State;

constexpr std::string_view vast_sh =
#include "provisioners/providers/vast/start.sh.inc"
    ;

constexpr const char* usual_image = "pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime";

// The service's own limits.
constexpr Millis gap_between_creates{4600};
constexpr std::size_t longest_start_script = 4096;
constexpr int smallest_disk_gb = 8;

constexpr std::size_t most_offers_tried = 4;
constexpr int most_instance_pages = 400;
constexpr int polls_to_keep_offers = 6;

/// No offer has this id, and none is rented without an image.
constexpr const char* impossible_offer = "/api/v0/asks/2147483647/";

State state_of(const JsonValue& row, bool has_run) {
  const std::string status = text_at(row, "actual_status");
  const bool is_silent = status == "unknown" || status == "offline";
  // A host that vast.ai cannot reach may be working all the same. Its worker's lease decides.
  if (status == "running" || (is_silent && has_run)) {
    return State::running;
  }
  if (status == "stopped" || status == "frozen") {
    return State::stopped;
  }
  const bool is_down = is_silent || status == "exited";
  const bool is_outbid = text_at(row, "cur_state") == "stopped" &&
                         text_at(row, "intended_status") == "stopped" &&
                         text_at(row, "next_state") == "stopped";
  if (is_down || is_outbid ||
      text_at(row, "status_msg").find("OCI runtime create failed") != std::string::npos) {
    // One that has run may come back, with results on its disk.
    return has_run ? State::stopped : State::broken;
  }
  return State::starting;
}

bool says(const ApiReply& reply, std::string_view word) {
  return text_at(reply.body, "error") == word ||
         text_at(reply.body, "msg").find(word) != std::string::npos;
}

bool is_taken(const ApiReply& reply) {
  return says(reply, "no_such_ask") || (reply.status != 400 && reply.status != 403);
}

double traffic_cost_of(const JsonValue& row) {
  const auto cost = [&](const std::string& direction) {
    constexpr double kb_in_gb = 1e6;
    return number_at(row, direction + "_billed").value_or(0) / kb_in_gb *
           number_at(row, direction + "_cost").value_or(0);
  };
  return cost("inet_down") + cost("inet_up");
}

KeyPlaces vast_key_places(const Environment& environment) {
  return {.variable = "VAST_API_KEY",
          .session_file = config_folder(environment) / "vastai/vast_tfa_key",
          .files = {config_folder(environment) / "vastai/vast_api_key",
                    home_folder(environment) / ".vast_api_key"}};
}

class VastProvisioner : public Provisioner {
 public:
  explicit VastProvisioner(const ProvisionerContext& context)
      : context_(context),
        api_("vast.ai", read_base_url(context.environment, "VAST_URL", "https://console.vast.ai"),
             vast_key_places(context.environment), context.environment),
        market_(api_, polls_to_keep_offers * context.pool.scaling.poll),
        login_(context) {}

  Offer quote(const Order& order) override {
    return market_.offers_for(search_for(order)).front().offer;
  }

  Machine create(const Order& order) override {
    const VastSearch search = search_for(order);
    std::vector<VastOffer> offers = market_.offers_for(search);
    offers.resize(std::min(offers.size(), most_offers_tried));
    Rejections rejections;
    for (const VastOffer& offer : offers) {
      const Order priced = at_price(order, offers.front().offer, offer.offer);
      const ApiReply reply =
          api_.call_once({"rent an instance", "PUT", std::format("/api/v0/asks/{}/", offer.id),
                          request_for(priced, offer, search.shape.disk_gb)},
                         gap_between_creates);
      // Even a failure can leave an instance, which bills until the caller has destroyed it.
      if (std::string instance = name_at(reply.body, "new_contract"); !instance.empty()) {
        market_.note_rental();
        if (reply.ok()) {
          attach_key(instance);
        }
        return {.id = order.id,
                .instance = std::move(instance),
                .host = offer.host,
                .state = reply.ok() ? State::starting : State::broken,
                .detail = reply.ok() ? "" : reply.complaint + (offer.bid ? "; the bid lost" : ""),
                .offer = offer.offer};
      }
      const bool is_refused = reply.status / 100 == 4 || text_at(reply.body, "success") == "false";
      if (!is_refused) {
        throw ProviderError(reply.complaint);
      }
      rejections.note(reply.complaint, is_taken(reply));
      market_.note_refusal(offer);
    }
    rejections.raise();
  }

  std::vector<Machine> list() override {
    const std::string first =
        "/api/v1/instances/?limit=25&order_by=" + url_encoded(R"([{"col":"id","dir":"asc"}])");
    std::vector<Machine> machines;
    std::string path = first;
    for (int pages = 0; pages < most_instance_pages; ++pages) {
      const JsonValue page = api_.fetch({"list the instances", "GET", path}, "instances");
      for (const JsonValue& row : items_at(page, "instances")) {
        if (const auto id = id_in_label(context_, text_at(row, "label"))) {
          machines.push_back(machine_in(row, *id));
        }
      }
      const std::string token = text_at(page, "next_token");
      if (token.empty()) {
        return machines;
      }
      path = first + "&after_token=" + url_encoded(token);
    }
    throw ProviderError("cannot list the instances at vast.ai: the pages have no end");
  }

  void destroy(const Machine& machine) override {
    const ApiReply reply = api_.call({"destroy an instance", "DELETE", path_of(machine.instance)});
    if (!reply.ok() && !says(reply, "not_found") && !says(reply, "no_such_instance")) {
      throw ProviderError(reply.complaint);
    }
    login_.forget(machine.instance);
  }

  void resume(const Machine& machine) override {
    const ApiReply reply = api_.call(
        {"start an instance", "PUT", path_of(machine.instance), R"({"state":"running"})"});
    if (!reply.ok()) {
      throw ProviderError(reply.complaint);
    }
  }

  void check_key() override {
    list();
    api_.check_permission({"rent an instance", "PUT", impossible_offer, R"({"client_id":"me"})"});
  }

 private:
  static std::string path_of(const std::string& instance) {
    // Without the id, the path would stand for all the account's instances.
    if (instance.empty()) {
      throw ProviderError("vast.ai has listed an instance without its id");
    }
    return std::format("/api/v0/instances/{}/", instance);
  }

  VastSearch search_for(const Order& order) const {
    VastSearch search{.shape = shape_for(context_.pool, order),
                      .spot = context_.pool.rental.spot,
                      .avoid = order.avoid};
    search.shape.disk_gb = std::max(search.shape.disk_gb, smallest_disk_gb);
    return search;
  }

  std::string request_for(const Order& order, const VastOffer& offer, int disk_gb) const {
    const std::string script =
        start_script(context_, order, api_.url(), login_.public_key(), vast_sh);
    if (script.size() > longest_start_script) {
      throw UserError("the start script is longer than vast.ai allows; use a shorter --folder");
    }
    const std::string& image = context_.pool.rental.image;
    Json request = {{"client_id", "me"},
                    {"image", image.empty() ? usual_image : image},
                    {"disk", disk_gb},
                    {"label", machine_label(context_, order.id)},
                    // Spelt as the vendor's own client spells it.
                    {"runtype", offer.has_direct_ports ? "ssh_direc ssh_proxy" : "ssh_proxy"},
                    {"env", Json::object()},
                    {"onstart", script},
                    {"cancel_unavail", true}};
    if (offer.bid) {
      request["price"] = *offer.bid;
    }
    return request.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  /// The start script adds the key too, so this may fail, or never be reached. It is for when
  /// vast.ai writes `authorized_keys` anew.
  void attach_key(const std::string& instance) {
    try {
      api_.call_once({"attach the SSH key", "POST", path_of(instance) + "ssh/",
                      Json{{"ssh_key", login_.public_key()}}.dump()});
    } catch (const std::runtime_error&) {
      return;
    }
  }

  Machine machine_in(const JsonValue& row, MachineId id) const {
    Machine machine{
        .id = id,
        .instance = name_at(row, "id"),
        .host = name_at(row, "machine_id"),
        .detail = words_at(row, "actual_status"),
        .offer = {.description = describe_vast_row(row, text_at(row, "is_bid") == "true"),
                  .price_per_hour = number_at(row, "dph_total").value_or(0)},
        .traffic_cost = traffic_cost_of(row)};
    const bool has_run = login_.has_reached(machine.instance);
    machine.state = state_of(row, has_run);
    if (const std::string more = words_at(row, "status_msg"); !more.empty()) {
      machine.detail += (machine.detail.empty() ? "" : ": ") + more;
    }
    if (machine.state == State::running) {
      machine.access = access_to(row, machine.instance);
      machine.state = machine.access ? State::running : State::starting;
    }
    if (machine.state == State::stopped && text_at(row, "actual_status") != "frozen" &&
        text_at(row, "intended_status") == "stopped") {
      machine.offer.price_per_hour =
          number_at(row, "storage_total_cost").value_or(machine.offer.price_per_hour);
    }
    if (!has_run) {
      refuse_if_dearer(machine, context_.pool.rental);
    }
    return machine;
  }

  std::optional<Access> access_to(const JsonValue& row, const std::string& instance) const {
    std::optional<Access> proxy =
        login_.access(instance, name_at(row, "ssh_host"), number_at(row, "ssh_port"));
    for (const JsonValue& mapping : items_at(row, "ports.22/tcp")) {
      if (auto direct = login_.access(instance, name_at(row, "public_ipaddr"),
                                      number_at(mapping, "HostPort"))) {
        // A firewall may block the port that the host has advertised.
        direct->fallback_shell = proxy.value_or(Access()).shell;
        return direct;
      }
    }
    return proxy;
  }

  ProvisionerContext context_;
  Api api_;
  VastMarket market_;
  Login login_;
};

}  // namespace

std::unique_ptr<Provisioner> make_vast_provisioner(const ProvisionerContext& context) {
  return std::make_unique<VastProvisioner>(context);
}

}  // namespace jobq::provisioners
