#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/ml/formats/element_type.hpp"

namespace jobq::ml {

struct PackedTensor {
  std::string name;
  ElementKind kind;
  std::vector<std::int64_t> shape;
  std::string_view data;  ///< Row-major, exactly as long as kind and shape say; maybe unaligned.
};

bool looks_like_safetensors(std::string_view bytes);

/// The tensors point into `bytes`. Throws Error unless they cover its data exactly.
std::vector<PackedTensor> parse_safetensors(std::string_view bytes);

}  // namespace jobq::ml
