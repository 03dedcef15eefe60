#include "provisioners/providers/runpod/volume.hpp"

#include <algorithm>
#include <format>

#include <spdlog/spdlog.h>

#include "base/text.hpp"
#include "provisioners/providers/cloud/fields.hpp"
#include "provisioners/providers/runpod/catalogue.hpp"

namespace jobq::provisioners {
namespace {

constexpr int smallest_gb = 10;
constexpr double dollars_per_gb_month = 0.07;

/// How long a volume whose reply was lost gets to turn up in the list.
constexpr int polls_to_appear = 6;
constexpr int polls_between_prices = 30;

NetworkVolume::Place place_of(const JsonValue& volume) {
  return {.id = name_at(volume, "id"),
          .data_centre = name_at(volume, "dataCenter"),
          .size_gb = static_cast<int>(std::clamp(number_at(volume, "size").value_or(0), 0.0, 1e9))};
}

}  // namespace

NetworkVolume::NetworkVolume(Api& api, const ProvisionerContext& context)
    : api_(api),
      name_(context.pool.worker.volumes.begin()->first),
      label_(std::format("jobq-{}-{}", context.queue_id, name_)),
      asked_(context.folder / "volume-asked-for"),
      time_to_appear_(polls_to_appear * context.pool.scaling.poll),
      price_interval_(polls_between_prices * context.pool.scaling.poll) {
  const PoolVolume& volume = context.pool.worker.volumes.at(name_);
  path_ = volume.path;
  size_gb_ = volume.size ? std::max(whole_gigabytes(*volume.size), smallest_gb) : 0;
}

std::optional<NetworkVolume::Place> NetworkVolume::find() {
  std::vector<Place> ours;
  std::vector<Place> users;
  for (const JsonValue& volume :
       list_at_runpod(api_, "list the volumes", "/v2/network-volumes", "networkVolumes")) {
    if (const std::string name = text_at(volume, "name"); name == label_ || name == name_) {
      (name == label_ ? ours : users).push_back(place_of(volume));
    }
  }
  if (!ours.empty()) {
    return std::ranges::min(ours, {}, &Place::id);
  }
  if (size_gb_ > 0) {
    return std::nullopt;
  }
  if (users.size() != 1) {
    throw UserError(std::format(
        "the RunPod account has {} network volumes called {}; {}give --volume a size to make one",
        users.empty() ? "no" : "several", quote(name_), users.empty() ? "" : "rename some, or "));
  }
  label_ = name_;
  return users.front();
}

std::vector<std::string> NetworkVolume::possible_centres() {
  std::vector<std::string> centres;
  for (const JsonValue& centre :
       list_at_runpod(api_, "read the catalogue", "/v2/catalog/datacenters", "dataCenters")) {
    if (!items_at(centre, "networkVolumeTypes").empty()) {
      centres.push_back(name_at(centre, "id"));
    }
  }
  return centres;
}

NetworkVolume::Place NetworkVolume::make(const std::string& data_centre) {
  if (fs::exists(asked_) && std::chrono::abs(fs::file_time_type::clock::now() -
                                             fs::last_write_time(asked_)) < time_to_appear_) {
    throw NoOfferError("waiting to see whether RunPod has made the volume " + quote(label_));
  }
  create_folders_durably(asked_.parent_path(), 0700);
  replace_file(asked_, "");
  JsonValue request = JsonValue::object();
  request.set("name", JsonValue::string(label_));
  request.set("size", JsonValue::number(std::to_string(size_gb_)));
  request.set("dataCenter", JsonValue::string(data_centre));
  ApiReply reply;
  try {
    reply = api_.call_once({"make the volume", "POST", "/v2/network-volumes", request.dump()});
  } catch (const ProviderError& error) {
    replace_file(asked_, "");
    // Whatever became of the volume, no machine was made.
    throw NoOfferError(error.what());
  }
  Place place = place_of(reply.body);
  if (!reply.ok() || place.id.empty() || place.data_centre.empty()) {
    throw NoOfferError(reply.complaint);
  }
  price_due_ = system_clock().uptime();
  spdlog::warn("made {}", describe(place));
  return place;
}

std::optional<double> NetworkVolume::price_per_hour() {
  const Millis now = system_clock().uptime();
  if (now < price_due_) {
    return std::nullopt;
  }
  price_due_ = now + price_interval_;
  try {
    const std::optional<Place> place = find();
    return place && label_ != name_ ? place->size_gb * dollars_per_gb_month / hours_in_month : 0;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::string NetworkVolume::describe(const std::optional<Place>& place) const {
  const int size_gb = place ? place->size_gb : size_gb_;
  return std::format(
      "{} network volume {} of {} GB{}, which costs ${:.2f} a month until you delete it at RunPod",
      place ? "the" : "a new", quote(label_), size_gb, place ? " in " + place->data_centre : "",
      size_gb * dollars_per_gb_month);
}

}  // namespace jobq::provisioners
