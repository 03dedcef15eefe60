#pragma once

#include <optional>
#include <string>
#include <vector>

#include "provisioners/providers/cloud/api.hpp"
#include "provisioners/providers/cloud/rental.hpp"

namespace jobq {

struct VastOffer {
  std::string id;
  /// The physical machine.
  std::string host;
  /// With the disk.
  Offer offer;
  /// For an interruptible rental. The disk is billed on top.
  std::optional<double> bid;
  bool has_direct_ports = false;
};

struct VastSearch {
  Shape shape;
  bool spot = false;
  std::optional<double> least_cuda;
  std::vector<std::string> avoid;
};

/// Those that fit, the cheapest first. Throws NoOfferError if there is none.
std::vector<VastOffer> search_vast_offers(Api& api, const VastSearch& search);

/// "1 x RTX 4090 in Oslo, NO", for an offer or an instance.
std::string describe_vast_row(const JsonValue& row, bool is_bid);

}  // namespace jobq
