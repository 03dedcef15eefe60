#include "jobs/ml/error.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace jobq::ml {

std::string listed(std::vector<std::string> items, std::size_t most) {
  const std::size_t count = items.size();
  items.resize(std::min(count, most));
  return join(items, ", ") + (count > most ? concat(" and ", count - most, " more") : "");
}

std::string shape_text(const std::vector<std::int64_t>& shape) {
  std::vector<std::string> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), [](auto size) { return std::to_string(size); });
  return concat('[', listed(std::move(sizes)), ']');
}

}  // namespace jobq::ml
