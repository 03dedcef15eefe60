#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "provisioners/providers/cloud/api.hpp"
#include "provisioners/providers/cloud/rental.hpp"

namespace jobq::provisioners {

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

/// Searches are rationed, so it remembers what the earlier ones have shown.
class VastMarket {
 public:
  explicit VastMarket(Api& api) : api_(api) {}

  /// Those that fit, the cheapest first. Throws NoOfferError if there is none.
  std::vector<VastOffer> offers_for(const VastSearch& search);

  /// Puts it last for a while: an offer can stay in the results after it has been taken.
  void note_refusal(const VastOffer& offer);

 private:
  [[nodiscard]] std::set<std::string> wrong_gpus(const Shape& shape) const;
  void rank(std::vector<VastOffer>& offers);

  Api& api_;
  std::set<std::string> gpu_names_;
  /// By offer.
  std::map<std::string, Millis> refused_at_;
};

/// "1 x RTX 4090 in Oslo, NO", for an offer or an instance.
std::string describe_vast_row(const JsonValue& row, bool is_bid);

}  // namespace jobq::provisioners
