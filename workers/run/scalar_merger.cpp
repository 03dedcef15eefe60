#include "workers/run/scalar_merger.hpp"

#include <charconv>
#include <cmath>
#include <format>
#include <limits>

namespace jobq::workers {
namespace {

std::optional<float> in_32_bits(double value) {
  return std::abs(value) <= std::numeric_limits<float>::max()
             ? std::optional(static_cast<float>(value))
             : std::nullopt;
}

/// TensorBoard keeps 32 bits, so 0.1 would show as 0.10000000149011612.
double as_it_was_written(double value) {
  if (const std::optional<float> narrow = in_32_bits(value); narrow && *narrow == value) {
    const std::string shortest = std::format("{}", *narrow);
    std::from_chars(shortest.data(), shortest.data() + shortest.size(), value);
  }
  return value;
}

bool is_repeat(std::optional<float>& last, double value) {
  return last && std::exchange(last, std::nullopt) == in_32_bits(value);
}

}  // namespace

void ScalarMerger::merge(EventLine& line, int rank) {
  if (line.checkpoint) {
    for (const auto& [name, value] : line.checkpoint->metrics) {
      curves_[{rank, name}].is_reported = true;
    }
  }
  if (!line.metrics) {
    return;
  }
  if (line.source) {
    merge_scalars(*line.metrics, fs::path(line.source->file).parent_path(), rank);
  } else {
    merge_report(*line.metrics, rank);
  }
  if (line.metrics->metrics.empty()) {
    line.metrics.reset();
  }
}

void ScalarMerger::merge_scalars(protocol::MetricsEvent& event, const fs::path& folder, int rank) {
  for (const auto& [tag, value] : std::exchange(event.metrics, {})) {
    if (tag == "hp_metric" && value == -1) {
      continue;  // Lightning's placeholder.
    }
    const std::string name = name_for(tag, folder, rank);
    Curve& curve = curves_[{rank, name}];
    curve.folder = folder;
    if (is_repeat(curve.last_report, value)) {
      continue;
    }
    curve.last_scalar = in_32_bits(value);
    event.metrics[name] = as_it_was_written(value);
    event.only_if_new = event.only_if_new || curve.is_reported;
  }
}

void ScalarMerger::merge_report(protocol::MetricsEvent& event, int rank) {
  std::erase_if(event.metrics, [&](const auto& metric) {
    Curve& curve = curves_[{rank, metric.first}];
    curve.is_reported = true;
    if (!event.step && is_repeat(curve.last_scalar, metric.second)) {
      return true;
    }
    curve.last_report = event.step ? std::nullopt : in_32_bits(metric.second);
    if (event.step && !curve.folder.empty()) {
      event.replaces.insert(metric.first);
    }
    return false;
  });
}

/// TensorBoard draws a curve for each folder that has a tag. The first gets the tag as its name,
/// and the others put their folders before it.
std::string ScalarMerger::name_for(const std::string& tag, const fs::path& folder, int rank) {
  std::string name = tag;
  // Validation may come before training, above all after a resume, and must not take its name.
  const bool is_validation = folder.filename() == "val" || folder.filename() == "validation";
  for (fs::path rest = folder; rest.has_filename(); rest = rest.parent_path()) {
    const fs::path& owner = curves_[{rank, name}].folder;
    if (owner == folder || (owner.empty() && !(is_validation && rest == folder))) {
      break;
    }
    name.insert(0, rest.filename().string() + "/");
  }
  return name;
}

}  // namespace jobq::workers
