#include "provisioners/providers/vast/offers.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/command_line/arguments.hpp"
#include "base/text.hpp"
#include "provisioners/providers/cloud/fields.hpp"

namespace jobq::provisioners {
namespace {

using Json = nlohmann::json;

constexpr int offers_per_search = 16;
/// In shelf lives.
constexpr int longest_keeping = 30;
/// Dollars a GB.
constexpr double dearest_traffic = 0.05;
/// Megabits a second. The default image then loads in three minutes.
constexpr int slowest_download = 200;
constexpr int slowest_upload = 50;
constexpr double least_reliability = 0.95;
/// A rental stops when its offer ends.
constexpr std::chrono::seconds shortest_offer = std::chrono::days(7);
/// Offers are compared by the cost of so many hours, and of filling the disk once.
constexpr double hours_compared = 10;
/// A bid at the very minimum loses to the next bidder.
constexpr double bid_margin = 1.1;
constexpr std::chrono::minutes time_to_forget_refusal{10};

Json query_for(const VastSearch& search, const std::vector<std::string>& gpu_names) {
  const Shape& shape = search.shape;
  Json query = {{"type", search.spot ? "bid" : "on-demand"},
                {"order", Json::array({Json::array({"dph_total", "asc"})})},
                {"limit", offers_per_search},
                {"allocated_storage", shape.disk_gb}};
  query["verified"]["eq"] = true;
  query["external"]["eq"] = false;
  query["rentable"]["eq"] = true;
  query["rented"]["eq"] = false;
#ifdef __aarch64__
  query["cpu_arch"]["eq"] = "arm64";
#else
  query["cpu_arch"]["eq"] = "amd64";
#endif
  query["cpu_cores_effective"]["gte"] = shape.cpus;
  query["cpu_ram"]["gte"] = std::int64_t{shape.memory_gb} * 1000;
  query["disk_space"]["gte"] = shape.disk_gb;
  query["inet_up_cost"]["lte"] = dearest_traffic;
  query["inet_down_cost"]["lte"] = dearest_traffic;
  query["inet_down"]["gte"] = slowest_download;
  query["inet_up"]["gte"] = slowest_upload;
  query["reliability"]["gte"] = least_reliability;
  query["duration"]["gte"] = shortest_offer.count();
  query["cuda_max_good"]["gte"] = Json::parse(shape.cuda.version);
  if (shape.gpus > 0) {
    query["num_gpus"]["gte"] = shape.gpus;
    query["gpu_arch"]["eq"] = "nvidia";
    query["compute_cap"] = {{"gte", shape.cuda.least_capability},
                            {"lte", shape.cuda.most_capability}};
  }
  if (shape.max_price) {
    query[search.spot ? "min_bid" : "dph_total"]["lte"] = *shape.max_price;
  }
  if (!gpu_names.empty()) {
    query["gpu_name"]["in"] = gpu_names;
  }
  for (const std::string& host : search.avoid) {
    if (const auto id = read_integer(host)) {
      query["machine_id"]["notin"].push_back(*id);
    }
  }
  return query;
}

/// vast.ai says "RTX 4090" where the driver says "NVIDIA GeForce RTX 4090".
bool is_of_type(const std::string& type, const std::string& name) {
  return gpu_type_matches(type, "NVIDIA " + name) ||
         (name.find("TX ") == 1 && gpu_type_matches(type, "NVIDIA GeForce " + name));
}

bool has_right_gpu(const Shape& shape, const std::string& name) {
  return is_of_type(shape.pool_gpu_type, name) && is_of_type(shape.task_gpu_type, name);
}

/// Nullopt if it is too dear, or has no price.
std::optional<VastOffer> priced(const JsonValue& row, const VastSearch& search) {
  VastOffer found{.id = name_at(row, "id"),
                  .host = name_at(row, "machine_id"),
                  .offer = {.description = describe_vast_row(row, search.spot),
                            .price_per_gb = number_at(row, "inet_down_cost").value_or(0)},
                  .has_direct_ports = number_at(row, "direct_port_count").value_or(0) >= 1};
  const std::optional<double> least = number_at(row, search.spot ? "min_bid" : "dph_total");
  if (found.id.empty() || !least || *least <= 0) {
    return std::nullopt;
  }
  found.offer.price_per_hour = *least;
  if (search.spot) {
    const double disk =
        number_at(row, "storage_cost").value_or(0) * search.shape.disk_gb / hours_in_month;
    const double most = search.shape.max_price.value_or(HUGE_VAL) - disk;
    found.bid = std::max(*least, std::floor(std::min(*least * bid_margin, most) * 1e4) / 1e4);
    found.offer.price_per_hour = *found.bid + disk;
  }
  return search.shape.allows_price(found.offer.price_per_hour) ? std::optional(found)
                                                               : std::nullopt;
}

}  // namespace

std::vector<VastOffer> VastMarket::offers_for(const VastSearch& search) {
  std::vector<VastOffer> offers;
  for (const JsonValue& row :
       items_at(find(query_for(search, names_for(search.shape)).dump()), "offers")) {
    if (auto offer = priced(row, search)) {
      offers.push_back(std::move(*offer));
    }
  }
  if (offers.empty()) {
    throw NoOfferError("vast.ai has no offer of " + search.shape.describe());
  }
  rank(offers, search.shape);
  return offers;
}

void VastMarket::note_refusal(const VastOffer& offer) {
  refused_at_[offer.id] = system_clock().uptime();
}

/// A search matches only whole names, and users say "4090". Empty for any GPU.
std::vector<std::string> VastMarket::names_for(const Shape& shape) {
  if (!shape.names_gpu()) {
    return {};
  }
  const auto is_right = [&](const std::string& name) { return has_right_gpu(shape, name); };
  if (std::ranges::none_of(gpu_names_, is_right)) {
    const JsonValue reply =
        api_.fetch({"list the GPUs", "GET", "/api/v0/gpu_names/unique/"}, "gpu_names");
    gpu_names_.clear();
    std::ranges::transform(items_at(reply, "gpu_names"), std::back_inserter(gpu_names_),
                           &JsonValue::text);
  }
  std::vector<std::string> names;
  std::ranges::copy_if(gpu_names_, std::back_inserter(names), is_right);
  if (names.empty()) {
    throw NoOfferError(std::format("vast.ai has no offer of {}; it has {}", shape.describe(),
                                   quote(join(gpu_names_, ", "))));
  }
  return names;
}

const JsonValue& VastMarket::find(const std::string& query) {
  const Millis now = system_clock().uptime();
  const Millis longest = longest_keeping * shelf_life_;
  std::erase_if(found_, [&](const auto& entry) { return now > entry.second.expires + longest; });
  Found& found = found_[query];
  if (now >= found.expires) {
    found.reply = api_.fetch({"search the offers", "POST", "/api/v0/bundles/", query}, "offers");
    // A search that finds nothing uses none of the quota.
    found.kept_for = items_at(found.reply, "offers").empty()
                         ? Millis(0)
                         : std::clamp(2 * found.kept_for, shelf_life_, longest);
    found.expires = now + found.kept_for;
  }
  return found.reply;
}

void VastMarket::rank(std::vector<VastOffer>& offers, const Shape& shape) {
  std::erase_if(refused_at_, [](const auto& entry) {
    return system_clock().uptime() - entry.second > time_to_forget_refusal;
  });
  std::ranges::stable_sort(offers, {}, [&](const VastOffer& each) {
    return std::pair(refused_at_.contains(each.id), each.offer.price_per_hour * hours_compared +
                                                        each.offer.price_per_gb * shape.disk_gb);
  });
}

std::string describe_vast_row(const JsonValue& row, bool is_bid) {
  const std::string place = words_at(row, "geolocation");
  return std::format("{} x {}{}{}", words_at(row, "num_gpus"), words_at(row, "gpu_name"),
                     place.empty() ? "" : " in " + place, is_bid ? ", interruptible" : "");
}

}  // namespace jobq::provisioners
