#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/ml/formats/element_type.hpp"

namespace jobq::ml {

/// A tensor of a torch.save file: a view of the archive's record data/<storage>.
struct StridedTensor {
  std::string name;
  ElementKind kind;
  std::string storage;
  std::int64_t offset;  ///< In elements, like the strides.
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t bytes_needed;  ///< The view is safe if the record is at least this long.
};

/// The tensors that a torch.save file's data.pkl describes. It holds a state dict, or a dict with
/// one under "state_dict", "model_state_dict" or "model". Throws Error otherwise.
std::vector<StridedTensor> parse_state_dict(std::string_view pickle_bytes);

}  // namespace jobq::ml
