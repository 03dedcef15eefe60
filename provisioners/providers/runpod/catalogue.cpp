#include "provisioners/providers/runpod/catalogue.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>

#include "base/text.hpp"
#include "provisioners/providers/cloud/fields.hpp"

namespace jobq::provisioners {
namespace {

constexpr int most_pages = 400;

std::vector<std::string> stocked_centres(const JsonValue& entry) {
  std::vector<std::string> centres;
  for (const char* level : {"HIGH", "MEDIUM", "LOW"}) {
    for (const JsonValue& centre : items_at(entry, "dataCenters")) {
      if (text_at(centre, "availability") == level) {
        centres.push_back(name_at(centre, "id"));
      }
    }
  }
  return centres;
}

/// The catalogue gives none, and only the oldest and the newest GPUs matter.
int capability_of(const std::string& id) {
  const auto has = [&](std::string_view part) { return id.find(part) != std::string::npos; };
  if (has("V100")) {
    return 700;
  }
  if (has("Blackwell") || has("B200") || has("B300") || has("GeForce RTX 50")) {
    return 1000;
  }
  return has("H100") || has("H200") ? 900 : 800;
}

/// A slice has the whole card's name, and then such as "MIG 1g.24gb".
bool is_unwanted_slice(const Shape& shape, const std::string& id) {
  const std::size_t slice = id.find("MIG ");
  const auto asks_for_it = [&](const std::string& type) {
    return gpu_type_matches("MIG", type) ||
           (!type.empty() && gpu_type_matches(type, id.substr(slice)));
  };
  return slice != std::string::npos && !asks_for_it(shape.pool_gpu_type) &&
         !asks_for_it(shape.task_gpu_type);
}

bool can_run(const Shape& shape, const std::string& id) {
  return gpu_type_matches(shape.task_gpu_type, id) && !id.starts_with("AMD") &&
         shape.cuda.allows(capability_of(id)) && !is_unwanted_slice(shape, id);
}

std::vector<PodType> gpu_pods(Api& api, const Shape& shape) {
  const std::string path = std::format(
      "/v2/catalog/gpus?include=AVAILABILITY&product=POD&cloud=SECURE&count={}&minCudaVersion={}",
      shape.gpus, shape.cuda.version);
  std::vector<PodType> types;
  std::vector<std::string> names;
  bool knows_pools_type = shape.pool_gpu_type.empty();
  for (const JsonValue& gpu : list_at_runpod(api, "read the catalogue", path, "gpus")) {
    // The id is the driver's name for it.
    const std::string id = text_at(gpu, "id");
    const std::string& name = names.emplace_back(words_at(gpu, "name"));
    if (!gpu_type_matches(shape.pool_gpu_type, id) &&
        !gpu_type_matches(shape.pool_gpu_type, name)) {
      continue;
    }
    knows_pools_type = true;
    if (can_run(shape, id) &&
        number_at(gpu, "maxCount.secure").value_or(shape.gpus) >= shape.gpus) {
      types.push_back(
          {.id = id,
           .gpus = shape.gpus,
           .offer = {.description = std::format("{} x {}", shape.gpus, name),
                     .price_per_hour = number_at(gpu, "price.secure").value_or(0) * shape.gpus},
           .data_centres = stocked_centres(gpu)});
    }
  }
  if (!knows_pools_type && !names.empty()) {
    throw UsageError(std::format("RunPod has no GPU called {}; give --gpu-type one of {}",
                                 quote(shape.pool_gpu_type), join(names, ", ")));
  }
  return types;
}

/// A flavour has a power of two of CPUs, and so much memory for each.
std::vector<PodType> cpu_pods(Api& api, const Shape& shape) {
  const auto rounded = [](double cpus) {
    return std::bit_ceil(static_cast<unsigned>(std::clamp(std::ceil(cpus), 2.0, 1e6)));
  };
  const std::string path = std::format(
      "/v2/catalog/cpus?include=AVAILABILITY&product=POD&vcpuCount={}", rounded(shape.cpus));
  std::vector<PodType> types;
  for (const JsonValue& flavour : list_at_runpod(api, "read the catalogue", path, "cpus")) {
    const double memory = std::max(number_at(flavour, "ramGbPerVcpu").value_or(0), 0.001);
    const int cpus = static_cast<int>(
        rounded(std::max({static_cast<double>(shape.cpus), shape.memory_gb / memory,
                          number_at(flavour, "vcpu.min").value_or(0)})));
    if (cpus <= number_at(flavour, "vcpu.max").value_or(cpus)) {
      types.push_back(
          {.id = text_at(flavour, "id"),
           .cpus = cpus,
           .offer = {.description = std::format("{} CPUs ({})", cpus, words_at(flavour, "id")),
                     .price_per_hour =
                         number_at(flavour, "price.securePerVcpu").value_or(0) * cpus},
           .data_centres = stocked_centres(flavour)});
    }
  }
  return types;
}

}  // namespace

std::vector<PodType> find_pod_types(Api& api, const Shape& shape) {
  std::vector<PodType> types = shape.gpus > 0 ? gpu_pods(api, shape) : cpu_pods(api, shape);
  std::erase_if(types, [](const PodType& type) {
    return type.data_centres.empty() || type.offer.price_per_hour <= 0;
  });
  std::ranges::stable_sort(types, {},
                           [](const PodType& type) { return type.offer.price_per_hour; });
  const std::string none = "RunPod has no stock of " + shape.describe();
  if (types.empty()) {
    throw NoOfferError(none);
  }
  if (const Offer& cheapest = types.front().offer; !shape.allows_price(cheapest.price_per_hour)) {
    throw NoOfferError(std::format("{}; the cheapest is {} at ${:g}", none, cheapest.description,
                                   cheapest.price_per_hour));
  }
  std::erase_if(
      types, [&](const PodType& type) { return !shape.allows_price(type.offer.price_per_hour); });
  return types;
}

std::vector<JsonValue> list_at_runpod(Api& api, const std::string& purpose, const std::string& path,
                                      std::string_view member) {
  std::vector<JsonValue> all;
  std::string next = path;
  for (int pages = 0; pages < most_pages; ++pages) {
    const JsonValue page = api.fetch({purpose, "GET", next}, member);
    std::ranges::copy(items_at(page, member), std::back_inserter(all));
    if (text_at(page, "pagination.hasNextPage") != "true") {
      return all;
    }
    next = std::format("{}{}cursor={}", path, path.find('?') == std::string::npos ? '?' : '&',
                       url_encoded(text_at(page, "pagination.nextCursor")));
  }
  throw ProviderError(std::format("cannot {} at RunPod: the pages have no end", purpose));
}

}  // namespace jobq::provisioners
