#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_value.hpp"
#include "queue/model/ids.hpp"
#include "queue/model/metrics.hpp"
#include "queue/model/resources.hpp"

// Values that are kept in one column as text. Equal values give equal text. Reading other text
// throws DamagedRowError.

namespace jobq::store {

/// JSON, for vectors of strings, ids or Gpus, sets of strings, Labels and Metrics.
template <typename T>
std::string to_column(const T& value);

/// Empty text gives an empty value.
template <typename T>
T from_column(std::string_view text);

/// GPU ids as CUDA_VISIBLE_DEVICES lists them.
template <typename Ids>
std::string join_ids(const Ids& ids) {
  std::string joined;
  for (const std::string& id : ids) {
    joined += (joined.empty() ? "" : ",") + id;
  }
  return joined;
}
std::vector<std::string> split_ids(std::string_view joined);

/// Depth was limited where the value came in; this only bounds the recursion.
inline constexpr std::size_t deepest_stored_json = 1024;

JsonValue object_in_column(std::string_view text);

/// The JSON object `base` with the keys of `more` laid over it. Empty text is an empty object.
std::string merge_objects(std::string_view base, std::string_view more);

}  // namespace jobq::store
