#include "jobs/ml/weights.hpp"

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>
#include <vector>

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/GradMode.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/pickler.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/gzip.hpp"
#include "jobs/ml/formats/safetensors.hpp"
#include "jobs/ml/formats/state_dict.hpp"

namespace jobq::ml {
namespace {

at::ScalarType scalar_type(ElementKind kind) {
  constexpr std::array types = {at::kDouble, at::kFloat, at::kHalf, at::kBFloat16, at::kLong,
                                at::kInt,    at::kShort, at::kChar, at::kByte,     at::kBool};
  static_assert(types.size() == element_types.size());
  return types.at(static_cast<std::size_t>(kind));
}

/// The records of a torch.save file, each read once however many tensors view it.
class Archive {
 public:
  explicit Archive(std::string bytes)
      : unread_bytes_(bytes.size()), stream_(std::move(bytes)), zip_(&stream_) {}

  [[nodiscard]] bool has(const std::string& name) { return zip_.hasRecord(name); }

  const at::Storage& record(const std::string& name) {
    if (!records_.contains(name)) {
      // torch.save does not compress, so a sound file is at least as long as its records.
      if (!has(name) || zip_.getRecordSize(name) > unread_bytes_) {
        throw Error("its record ", quote(name), " is missing or larger than the file");
      }
      auto [data, size] = zip_.getRecord(name);
      unread_bytes_ -= size;
      records_.try_emplace(name, at::Storage::use_byte_size_t(), size, std::move(data));
    }
    return records_.at(name);
  }

  std::string_view text(const std::string& name) {
    return {static_cast<const char*>(record(name).data()), record(name).nbytes()};
  }

 private:
  std::size_t unread_bytes_;
  std::istringstream stream_;
  caffe2::serialize::PyTorchStreamReader zip_;
  std::map<std::string, at::Storage> records_;
};

NamedTensors from_torch_save(std::string bytes) {
  Archive archive(std::move(bytes));
  if (archive.has("constants.pkl")) {
    throw Error("it is a TorchScript model, not a state dict; give it as the parameter 'model'");
  }
  if (archive.has("byteorder") && archive.text("byteorder") != "little") {
    throw Error("it was saved on a big-endian machine; convert it to safetensors");
  }
  NamedTensors tensors;
  for (const StridedTensor& tensor : parse_state_dict(archive.text("data.pkl"))) {
    const at::Storage& storage = archive.record("data/" + tensor.storage);
    if (std::cmp_greater(tensor.bytes_needed, storage.nbytes())) {
      throw Error("the tensor ", quote(tensor.name), " reaches byte ", tensor.bytes_needed,
                  " of a record of ", storage.nbytes(), ", so the file is damaged");
    }
    tensors[tensor.name] = at::empty({0}, scalar_type(tensor.kind))
                               .set_(storage, tensor.offset, tensor.shape, tensor.strides);
  }
  return tensors;
}

NamedTensors from_safetensors(const std::string& bytes) {
  NamedTensors tensors;
  for (const PackedTensor& packed : parse_safetensors(bytes)) {
    const at::Tensor tensor = at::empty(packed.shape, scalar_type(packed.kind));
    std::ranges::copy(packed.data, static_cast<char*>(tensor.mutable_data_ptr()));
    tensors[packed.name] = tensor;
  }
  return tensors;
}

NamedTensors parse_weights(std::string bytes) {
  try {
    if (looks_like_safetensors(bytes)) {
      return from_safetensors(bytes);
    }
    if (bytes.starts_with("PK\x03\x04")) {
      return from_torch_save(std::move(bytes));
    }
  } catch (const c10::Error& error) {
    throw Error("it is cut off or damaged (", quote(error.msg()), "); save or copy it again");
  }
  throw Error(bytes.starts_with('\x80') ? "it is a bare pickle, as PyTorch wrote before 1.6"
                                        : "it is neither a torch.save nor a safetensors file",
              "; save it with torch.save(model.state_dict(), path)");
}

/// Drops wrappers' prefixes for as long as every name has one that the targets do not.
NamedTensors unwrapped(NamedTensors tensors, const NamedTensors& targets) {
  for (const std::string_view prefix : {"module.", "_orig_mod."}) {
    const auto wrapped = [&](const auto& entry) {
      return entry.first.starts_with(prefix) && !targets.contains(entry.first);
    };
    if (!tensors.empty() && std::ranges::all_of(tensors, wrapped)) {
      NamedTensors inner;
      for (const auto& [name, tensor] : tensors) {
        inner[name.substr(prefix.size())] = tensor;
      }
      return unwrapped(std::move(inner), targets);
    }
  }
  return tensors;
}

/// Empty if there are none.
std::string differences(const NamedTensors& found, const NamedTensors& targets) {
  std::map<std::string, std::vector<std::string>> faults;
  for (const auto& [name, target] : targets) {
    if (!found.contains(name)) {
      // Files from before this counter existed, such as torchvision's older weights, lack it.
      if (!name.ends_with(".num_batches_tracked")) {
        faults["missing"].push_back(quote(name));
      }
    } else if (found.at(name).sizes() != target.sizes()) {
      faults["of another shape"].push_back(
          concat(quote(name), " is ", found.at(name).sizes(), " in place of ", target.sizes()));
    }
  }
  for (const auto& [name, tensor] : found) {
    if (!targets.contains(name)) {
      faults["unexpected"].push_back(quote(name));
    }
  }
  std::string text;
  for (const auto& [kind, names] : faults) {
    text += concat(text.empty() ? "" : "; ", kind, ": ", listed(names));
  }
  return text;
}

}  // namespace

void write_weights(const NamedTensors& tensors, const std::filesystem::path& file) {
  c10::Dict<std::string, at::Tensor> dict;
  for (const auto& [name, tensor] : tensors) {
    // A storage of its own over the same bytes, because a view would be written with all of its.
    const at::Tensor packed = tensor.detach().cpu().contiguous();
    const auto keep_alive = [packed](void*) {};
    dict.insert(name,
                at::from_blob(packed.data_ptr(), packed.sizes(), keep_alive, packed.options()));
  }
  // Not torch::pickle_save: it adds type tags that Python's safe loader refuses.
  std::string pickle;
  torch::jit::Pickler pickler(
      [&](const char* data, std::size_t size) { pickle.append(data, size); }, nullptr, nullptr,
      nullptr, nullptr, /*tag_aggregates=*/false);
  pickler.protocol();
  pickler.pushIValue(dict);
  pickler.stop();

  // Into memory first: after a failed write, the writer's destructor throws and ends the process.
  constexpr std::size_t room_for_a_header = 1024;
  std::size_t expected = pickle.size() + room_for_a_header;
  for (const at::Tensor& tensor : pickler.tensorData()) {
    expected += tensor.nbytes() + room_for_a_header;
  }
  std::string bytes;
  bytes.reserve(expected);
  caffe2::serialize::PyTorchStreamWriter zip([&](const void* data, std::size_t size) {
    bytes.append(static_cast<const char*>(data), size);
    return size;
  });
  zip.writeRecord("data.pkl", pickle.data(), pickle.size());
  for (std::size_t key = 0; const at::Tensor& tensor : pickler.tensorData()) {
    zip.writeRecord(concat("data/", key++), tensor.const_data_ptr(), tensor.nbytes());
  }
  zip.writeEndOfFile();
  write_file(file, bytes);
}

NamedTensors read_weights(const std::filesystem::path& file) {
  std::string bytes = read_unpacked(file);
  return naming_file(file, [&] { return parse_weights(std::move(bytes)); });
}

NamedTensors read_weights_for(NamedTensors targets, const std::filesystem::path& file,
                              std::string_view skipped) {
  NamedTensors found = unwrapped(read_weights(file), targets);
  for (NamedTensors* side : {&found, &targets}) {
    std::erase_if(*side, [&](const auto& entry) {
      return !skipped.empty() && entry.first.starts_with(skipped);
    });
  }
  if (const std::string faults = differences(found, targets); !faults.empty()) {
    throw Error(file.string(), " does not fit the model (", faults,
                "); check the parameters 'model' and 'data'");
  }
  return found;
}

void load_weights(const NamedTensors& targets, const std::filesystem::path& file,
                  std::string_view skipped) {
  const c10::NoGradGuard no_grad;
  for (const auto& [name, tensor] : read_weights_for(targets, file, skipped)) {
    targets.at(name).copy_(tensor);
  }
}

}  // namespace jobq::ml
