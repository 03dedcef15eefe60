#include "jobs/ml/formats/safetensors.hpp"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/bytes.hpp"

namespace jobq::ml {
namespace {

using nlohmann::json;

constexpr std::size_t length_bytes = 8;
constexpr std::uint64_t max_header_bytes = 100'000'000;  // The format's own limit.

std::vector<std::int64_t> sizes_in(const json& list) {
  if (!list.is_array() || list.size() > max_tensor_rank ||
      !std::ranges::all_of(list, [](const json& size) { return size.is_number_unsigned(); })) {
    throw Error("its header has a shape or range that is no list of sizes");
  }
  return list.get<std::vector<std::int64_t>>();
}

PackedTensor locate(const std::string& name, const json& entry, std::string_view data) {
  const auto dtype = entry.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(element_types, dtype, &ElementType::safetensors_name);
  if (type == element_types.end()) {
    throw Error("the tensor ", quote(name), " has the unsupported type ", quote(dtype));
  }
  PackedTensor tensor{.name = name, .kind = type->kind, .shape = sizes_in(entry.at("shape"))};
  std::int64_t length = type->bytes;
  for (const std::int64_t size : tensor.shape) {
    length = checked_multiply_add(length, size);
  }
  const std::vector<std::int64_t> range = sizes_in(entry.at("data_offsets"));
  if (range.size() != 2 || checked_multiply_add(1, range[0], length) != range[1]) {
    throw Error("the tensor ", quote(name), " needs ", length, " bytes, but its range is ",
                shape_text(range));
  }
  if (std::cmp_greater(range[1], data.size())) {
    throw Error("it is cut off: the tensor ", quote(name), " ends at byte ", range[1], " of ",
                data.size(), "; copy or download it again");
  }
  tensor.data = data.substr(static_cast<std::size_t>(range[0]), static_cast<std::size_t>(length));
  return tensor;
}

void require_exact_cover(std::vector<PackedTensor>& tensors, std::string_view data) {
  std::ranges::sort(tensors, {}, [](const PackedTensor& tensor) {
    return std::pair(tensor.data.begin(), tensor.data.size());
  });
  for (const PackedTensor& tensor : tensors) {
    if (tensor.data.begin() != data.begin()) {
      throw Error("the tensor ", quote(tensor.name), " overlaps another or follows a gap");
    }
    data.remove_prefix(tensor.data.size());
  }
  if (!data.empty()) {
    throw Error("its last ", data.size(), " bytes belong to no tensor");
  }
}

}  // namespace

bool looks_like_safetensors(std::string_view bytes) {
  return bytes.size() > length_bytes && bytes[length_bytes] == '{' &&
         little_endian(bytes.substr(0, length_bytes)) <= max_header_bytes;
}

std::vector<PackedTensor> parse_safetensors(std::string_view bytes) {
  if (!looks_like_safetensors(bytes)) {
    throw Error("it is not a safetensors file");
  }
  const std::uint64_t header_bytes = little_endian(bytes.substr(0, length_bytes));
  if (header_bytes > bytes.size() - length_bytes) {
    throw Error("it is cut off within its header; copy or download it again");
  }
  const std::string_view data = bytes.substr(length_bytes + header_bytes);
  std::vector<PackedTensor> tensors;
  try {
    const json header = json::parse(bytes.substr(length_bytes, header_bytes));
    for (const auto& [name, entry] : header.items()) {
      if (name != "__metadata__") {
        tensors.push_back(locate(name, entry, data));
      }
    }
  } catch (const json::exception& error) {
    throw Error("its safetensors header is damaged: ", quote(error.what()));
  }
  require_exact_cover(tensors, data);
  return tensors;
}

}  // namespace jobq::ml
