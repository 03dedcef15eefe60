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

/// vast.ai allows ten searches a minute.
constexpr int most_searches = 6;
constexpr int offers_per_search = 256;
/// Dollars a GB. Hosts set the price of traffic, and no budget can count it.
constexpr double dearest_traffic = 0.05;
/// A bid at the very minimum loses to the next bidder.
constexpr double bid_margin = 1.1;
constexpr double hours_in_month = 720;
constexpr std::chrono::minutes time_to_forget_refusal{10};

Json query_for(const VastSearch& search, const std::set<std::string>& wrong_gpus) {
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
  if (shape.gpus > 0) {
    query["num_gpus"]["gte"] = shape.gpus;
    query["gpu_arch"]["eq"] = "nvidia";
  }
  if (search.least_cuda) {
    query["cuda_max_good"]["gte"] = *search.least_cuda;
  }
  if (shape.max_price) {
    query[search.spot ? "min_bid" : "dph_total"]["lte"] = *shape.max_price;
  }
  if (!wrong_gpus.empty()) {
    query["gpu_name"]["notin"] = wrong_gpus;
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
                  .offer = {.description = describe_vast_row(row, search.spot)},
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

// The service matches only whole GPU names, and users say "4090". So each search leaves out the
// names that the earlier ones have shown to be wrong.
std::vector<VastOffer> VastMarket::offers_for(const VastSearch& search) {
  std::set<std::string> wrong = wrong_gpus(search.shape);
  for (int searches = 0; searches < most_searches; ++searches) {
    const JsonValue reply = api_.fetch(
        {"search the offers", "POST", "/api/v0/bundles/", query_for(search, wrong).dump()},
        "offers");
    std::vector<VastOffer> offers;
    for (const JsonValue& row : items_at(reply, "offers")) {
      const std::string& name = *gpu_names_.insert(text_at(row, "gpu_name")).first;
      if (auto offer = priced(row, search); offer && has_right_gpu(search.shape, name)) {
        offers.push_back(std::move(*offer));
      }
    }
    if (!offers.empty()) {
      rank(offers);
      return offers;
    }
    if (const auto before = std::exchange(wrong, wrong_gpus(search.shape)); before == wrong) {
      break;
    }
  }
  const std::string others = join({wrong.begin(), wrong.end()}, ", ");
  throw NoOfferError(std::format("vast.ai has no offer of {}{}", search.shape.describe(),
                                 others.empty() ? "" : "; it has " + quote(others)));
}

void VastMarket::note_refusal(const VastOffer& offer) {
  refused_at_[offer.id] = system_clock().uptime();
}

std::set<std::string> VastMarket::wrong_gpus(const Shape& shape) const {
  std::set<std::string> names = gpu_names_;
  std::erase_if(names, [&](const std::string& name) { return has_right_gpu(shape, name); });
  return names;
}

void VastMarket::rank(std::vector<VastOffer>& offers) {
  std::erase_if(refused_at_, [](const auto& entry) {
    return system_clock().uptime() - entry.second > time_to_forget_refusal;
  });
  std::ranges::stable_sort(offers, {}, [&](const VastOffer& each) {
    return std::pair(refused_at_.contains(each.id), each.offer.price_per_hour);
  });
}

std::string describe_vast_row(const JsonValue& row, bool is_bid) {
  const std::string place = words_at(row, "geolocation");
  return std::format("{} x {}{}{}", words_at(row, "num_gpus"), words_at(row, "gpu_name"),
                     place.empty() ? "" : " in " + place, is_bid ? ", interruptible" : "");
}

}  // namespace jobq::provisioners
