#pragma once

#include <optional>
#include <string>
#include <vector>

#include "provisioners/providers/cloud/api.hpp"
#include "provisioners/provisioner.hpp"

namespace jobq::provisioners {

/// The network volume that each of a pool's pods mounts. It belongs to the queue, so that other
/// pools find it by its name, and jobq never deletes it.
class NetworkVolume {
 public:
  struct Place {
    std::string id;
    std::string data_centre;
    int size_gb = 0;
  };

  /// Of the pool's one `--volume`.
  NetworkVolume(Api& api, const ProvisionerContext& context);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Nullopt if it is yet to be made. Throws UserError if there is no size to make it with.
  std::optional<Place> find();

  /// The data centres in which it could be made.
  std::vector<std::string> possible_centres();

  /// For when `find` has just found none.
  Place make(const std::string& data_centre);

  /// Zero for the user's own, and while there is none. Nullopt if there is no news.
  std::optional<double> price_per_hour();

  /// Its name and size, and what it costs until the user deletes it.
  [[nodiscard]] std::string describe(const std::optional<Place>& place) const;

 private:
  Api& api_;
  std::string name_;
  /// Its name at RunPod, if jobq makes it.
  std::string label_;
  std::string path_;
  int size_gb_ = 0;
  /// Touched when it is asked for, since the list may lag behind.
  fs::path asked_;
  Millis time_to_appear_;
  /// When its price is next looked up, which is soon after it is made.
  Millis price_due_{0};
  Millis price_interval_;
};

}  // namespace jobq::provisioners
