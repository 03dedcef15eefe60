#include "jobs/ml/formats/state_dict.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/bytes.hpp"
#include "jobs/ml/formats/pickle.hpp"

namespace jobq::ml {
namespace {

using Kind = PickleValue::Kind;

constexpr std::size_t max_tensors = 100'000;
constexpr std::size_t max_key_bytes = 1000;
constexpr std::string_view advice = "; save it with torch.save(model.state_dict(), path)";

const PickleValue& item(const PickleValue& parent, std::size_t index, Kind kind) {
  if (index >= parent.items.size() || parent.items[index]->kind != kind ||
      parent.items[index]->text.size() > max_key_bytes) {
    throw Error("it is not laid out like a state dict", advice);
  }
  return *parent.items[index];
}

std::vector<std::int64_t> sizes_in(const PickleValue& tuple) {
  if (tuple.items.size() > max_tensor_rank) {
    throw Error("it has a tensor with more than ", max_tensor_rank, " dimensions");
  }
  std::vector<std::int64_t> sizes(tuple.items.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = item(tuple, i, Kind::integer).number;
  }
  return sizes;
}

std::int64_t elements_needed(const StridedTensor& tensor) {
  if (tensor.shape.size() != tensor.strides.size()) {
    throw Error("the tensor ", quote(tensor.name), " has not one stride for each dimension");
  }
  std::int64_t count = 1;
  std::int64_t end = checked_multiply_add(1, tensor.offset, 1);
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    count = checked_multiply_add(count, tensor.shape[i]);
    end = checked_multiply_add(std::max<std::int64_t>(tensor.shape[i] - 1, 0), tensor.strides[i],
                               end);
  }
  return count == 0 ? 0 : end;
}

StridedTensor describe_tensor(std::string_view name, const PickleValue& value) {
  const PickleValue& call =
      value.text == "torch._utils._rebuild_parameter" ? item(value, 0, Kind::call) : value;
  if (call.kind != Kind::call || call.text != "torch._utils._rebuild_tensor_v2") {
    throw Error("its entry ", quote(name), " is not a plain tensor", advice);
  }
  // _rebuild_tensor_v2(("storage", class, key, device, count), offset, shape, strides, ...)
  const PickleValue& storage = item(call, 0, Kind::persistent);
  const std::string_view storage_class = item(storage, 1, Kind::global).text;
  const auto* type = std::ranges::find(element_types, storage_class, &ElementType::storage_class);
  if (type == element_types.end()) {
    throw Error("the tensor ", quote(name), " has the unsupported type ", quote(storage_class));
  }
  StridedTensor tensor{.name = std::string(name),
                       .kind = type->kind,
                       .storage = std::string(item(storage, 2, Kind::text).text),
                       .offset = item(call, 1, Kind::integer).number,
                       .shape = sizes_in(item(call, 2, Kind::sequence)),
                       .strides = sizes_in(item(call, 3, Kind::sequence))};
  tensor.bytes_needed = checked_multiply_add(elements_needed(tensor), type->bytes);
  return tensor;
}

/// Training scripts often save the weights beside other things. Null if this one did not.
const PickleValue* inner_state_dict(const PickleValue& dict) {
  for (const std::string_view key : {"state_dict", "model_state_dict", "model"}) {
    for (std::size_t i = 0; i < dict.items.size(); i += 2) {
      if (dict.items[i]->text == key && dict.items[i + 1]->kind == Kind::dict) {
        return dict.items[i + 1];
      }
    }
  }
  return nullptr;
}

}  // namespace

std::vector<StridedTensor> parse_state_dict(std::string_view pickle_bytes) {
  const Pickle pickle(pickle_bytes);
  const PickleValue& root = pickle.root();
  if (root.kind != Kind::dict) {
    throw Error("it holds ", root.kind == Kind::call ? quote(root.text) : "something else",
                " in place of a state dict", advice);
  }
  const PickleValue* inner = inner_state_dict(root);
  const PickleValue& dict = inner == nullptr ? root : *inner;
  if (dict.items.size() > 2 * max_tensors) {
    throw Error("it holds more than the limit of ", max_tensors, " tensors");
  }
  std::vector<StridedTensor> tensors;
  for (std::size_t i = 0; i < dict.items.size(); i += 2) {
    tensors.push_back(describe_tensor(item(dict, i, Kind::text).text, *dict.items[i + 1]));
  }
  return tensors;
}

}  // namespace jobq::ml
