#include "workers/run/tensorboard_records.hpp"

#include <bit>
#include <optional>

#include <boost/crc.hpp>

#include "base/text.hpp"

namespace jobq::workers {
namespace {

/// A field's key: its number in TensorBoard's .proto files, and its wire type.
enum class Field : std::uint8_t {
  event_step = 2 << 3 | 0,
  event_summary = 5 << 3 | 2,
  summary_value = 1 << 3 | 2,
  value_tag = 1 << 3 | 2,
  value_simple_value = 2 << 3 | 5,
  value_tensor = 8 << 3 | 2,
  value_metadata = 9 << 3 | 2,
  metadata_plugin = 1 << 3 | 2,
  plugin_name = 1 << 3 | 2,
  tensor_type = 1 << 3 | 0,
  tensor_content = 4 << 3 | 2,
  tensor_floats = 5 << 3 | 2,
  tensor_doubles = 6 << 3 | 2,
};

constexpr std::size_t length_bytes = 8;
constexpr std::size_t checksum_bytes = 4;
constexpr std::size_t longest_tag = 1 << 10;

/// Removes up to `count` bytes from the front of `bytes`, and returns them.
std::string_view take(std::string_view& bytes, std::size_t count) {
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(front.size());
  return front;
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(take(bytes, 1).front());
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) {
      break;
    }
  }
  return number;
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (int shift = 0; const unsigned char byte : bytes) {
    number |= std::uint64_t{byte} << shift;
    shift += 8;
  }
  return number;
}

/// Removes a message's fields up to the next one of this kind, and returns its content.
std::optional<std::string_view> take_field(std::string_view& message, Field field) {
  while (!message.empty()) {
    const std::uint64_t key = take_varint(message);
    std::string_view content = message;
    switch (key & 7) {
      case 0:
        take_varint(message);
        content.remove_suffix(message.size());
        break;
      case 1:
        content = take(message, sizeof(double));
        break;
      case 2:
        content = take(message, take_varint(message));
        break;
      default:
        content = take(message, sizeof(float));
    }
    if (key == static_cast<std::uint64_t>(field)) {
      return content;
    }
  }
  return std::nullopt;
}

/// Empty if there is no such field.
std::string_view field_of(std::string_view message, Field field) {
  return take_field(message, field).value_or("");
}

std::optional<double> as_float(std::string_view bytes) {
  const auto bits = static_cast<std::uint32_t>(from_little_endian(bytes.substr(0, sizeof(float))));
  return bytes.size() == sizeof bits ? std::optional(std::bit_cast<float>(bits)) : std::nullopt;
}

std::optional<double> scalar_of(std::string_view value) {
  const std::string_view plugin = field_of(
      field_of(field_of(value, Field::value_metadata), Field::metadata_plugin), Field::plugin_name);
  const std::string_view tensor = field_of(value, Field::value_tensor);
  // Some writers name the plugin only with a tag's first point.
  if (tensor.empty() || (!plugin.empty() && plugin != "scalars")) {
    return as_float(field_of(value, Field::value_simple_value));
  }
  const std::string_view type = field_of(tensor, Field::tensor_type);
  const bool is_float = type == "\1";
  std::string_view bytes = field_of(tensor, Field::tensor_content);
  if (bytes.empty()) {
    bytes = field_of(tensor, is_float ? Field::tensor_floats : Field::tensor_doubles);
  }
  if (type == "\2" && bytes.size() == sizeof(double)) {
    return std::bit_cast<double>(from_little_endian(bytes));
  }
  return is_float ? as_float(bytes) : std::nullopt;
}

Metrics scalars_of(std::string_view event) {
  Metrics scalars;
  std::string_view summary = field_of(event, Field::event_summary);
  while (const std::optional<std::string_view> value = take_field(summary, Field::summary_value)) {
    const std::string_view tag = field_of(*value, Field::value_tag);
    const std::optional<double> scalar = scalar_of(*value);
    if (scalar && !tag.empty() && tag.size() <= longest_tag && is_utf8(tag)) {
      scalars[std::string(tag)] = *scalar;
    }
  }
  return scalars;
}

}  // namespace

std::uint32_t record_checksum(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc32c;
  crc32c.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(crc32c.checksum()), 15) + 0xA282EAD8U;
}

ScalarRecords read_scalar_records(std::string_view bytes, std::size_t most) {
  constexpr std::uint64_t impossible_length = std::uint64_t{1} << 32;
  ScalarRecords read;
  while (bytes.size() >= length_bytes + checksum_bytes && read.records.size() < most) {
    const std::string_view header = take(bytes, length_bytes);
    const std::uint64_t length = from_little_endian(header);
    const bool is_damaged =
        from_little_endian(take(bytes, checksum_bytes)) != record_checksum(header) ||
        length >= impossible_length;
    const std::uint64_t size = length_bytes + checksum_bytes + length + checksum_bytes;
    const std::string_view event = take(bytes, length);
    const std::string_view checksum = take(bytes, checksum_bytes);
    if (is_damaged || (size <= longest_record && checksum.size() < checksum_bytes)) {
      break;
    }
    read.end += static_cast<std::int64_t>(size);
    Metrics scalars = size <= longest_record ? scalars_of(event) : Metrics();
    if (!scalars.empty() && from_little_endian(checksum) == record_checksum(event)) {
      std::string_view step = field_of(event, Field::event_step);
      read.records.push_back({.step = static_cast<std::int64_t>(take_varint(step)),
                              .scalars = std::move(scalars),
                              .end = read.end});
    }
  }
  return read;
}

}  // namespace jobq::workers
