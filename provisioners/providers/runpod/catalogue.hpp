#pragma once

#include <string>
#include <vector>

#include "provisioners/providers/cloud/api.hpp"
#include "provisioners/providers/cloud/rental.hpp"

namespace jobq::provisioners {

/// A kind of pod in Secure Cloud, the only one where each pod has a public address.
struct PodType {
  /// Of a GPU or of a CPU flavour.
  std::string id;
  /// One of them is zero.
  int gpus = 0;
  int cpus = 0;
  Offer offer;
  /// Those that have it in stock, the best stocked first. Stock is only a hint.
  std::vector<std::string> data_centres;
};

/// Those in stock that fit, the cheapest first. Throws NoOfferError if there is none, and
/// UsageError if RunPod has never heard of the pool's GPU type.
std::vector<PodType> find_pod_types(Api& api, const Shape& shape);

/// The elements of `member`, from every page of a list.
std::vector<JsonValue> list_at_runpod(Api& api, const std::string& purpose, const std::string& path,
                                      std::string_view member);

}  // namespace jobq::provisioners
