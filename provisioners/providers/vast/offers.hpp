#pragma once

#include <map>
#include <optional>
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
  std::vector<std::string> avoid;
};

/// Each row that a search returns counts against a quota of about 20,000 a day. So it asks for
/// few, and keeps them for longer the longer it goes without renting.
class VastMarket {
 public:
  /// Offers are first kept for `shelf_life`.
  VastMarket(Api& api, Millis shelf_life) : api_(api), shelf_life_(shelf_life) {}

  /// Those that fit, the cheapest first. Throws NoOfferError if there is none.
  std::vector<VastOffer> offers_for(const VastSearch& search);

  /// Puts it last for a while: an offer can stay in the results after it has been taken.
  void note_refusal(const VastOffer& offer);
  void note_rental() { found_.clear(); }

 private:
  struct Found {
    JsonValue reply;
    Millis kept_for{0};
    Millis expires{0};
  };

  std::vector<std::string> names_for(const Shape& shape);
  const JsonValue& find(const std::string& query);
  void rank(std::vector<VastOffer>& offers, const Shape& shape);

  Api& api_;
  Millis shelf_life_;
  std::vector<std::string> gpu_names_;
  /// By query.
  std::map<std::string, Found> found_;
  /// By offer.
  std::map<std::string, Millis> refused_at_;
};

/// "1 x RTX 4090 in Oslo, NO", for an offer or an instance.
std::string describe_vast_row(const JsonValue& row, bool is_bid);

}  // namespace jobq::provisioners
