// A message is its kind, its size, and its fields in order. Missing ones keep their defaults.
// Going through a JSON tree, as other messages do, took a tenth of the time of a short task.

#include <cstring>
#include <string_view>
#include <type_traits>

#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/core.hpp>

#include "workers/keeper/orders.hpp"

namespace jobq::workers {
namespace {

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

struct FieldWriter {
  std::string bytes;

  void put(Number auto number) {
    const auto wide = static_cast<std::int64_t>(number);
    bytes.append(reinterpret_cast<const char*>(&wide), sizeof(wide));
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  void put(const std::vector<std::string>& texts) {
    put(texts.size());
    for (const std::string& text : texts) {
      put(text);
    }
  }
  void put(const Environment& environment) { put(pack_environment(environment)); }
};

struct FieldReader {
  std::string_view rest;

  /// Shorter if the bytes run out.
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(taken.size());
    return taken;
  }
  std::size_t take_size() {
    std::size_t size = 0;
    get(size);
    return size;
  }

  template <Number T>
  void get(T& number) {
    std::int64_t wide = 0;
    if (const std::string_view bytes = take(sizeof(wide)); bytes.size() == sizeof(wide)) {
      std::memcpy(&wide, bytes.data(), sizeof(wide));
      number = static_cast<T>(wide);
    }
  }
  void get(std::string& text) { text = take(take_size()); }
  void get(std::vector<std::string>& texts) {
    for (std::size_t left = take_size(); left > 0 && !rest.empty(); --left) {
      get(texts.emplace_back());
    }
  }
  void get(Environment& environment) { environment = unpack_environment(take(take_size())); }
};

/// Kinds count from 1, so that the zeros which a power cut may leave in a record are no message.
std::optional<KeeperMessage> read_message(std::size_t kind, FieldReader reader) {
  constexpr std::size_t kinds = std::variant_size_v<KeeperMessage>;
  if (kind < 1 || kind > kinds) {
    return std::nullopt;
  }
  return boost::mp11::mp_with_index<kinds>(kind - 1, [&](auto index) {
    std::variant_alternative_t<index, KeeperMessage> message;
    boost::pfr::for_each_field(message, [&](auto& field) { reader.get(field); });
    return KeeperMessage(std::move(message));
  });
}

}  // namespace

std::string encode(const KeeperMessage& message) {
  FieldWriter fields;
  std::visit(
      [&](const auto& body) {
        boost::pfr::for_each_field(body, [&](const auto& field) { fields.put(field); });
      },
      message);
  FieldWriter whole;
  whole.put(message.index() + 1);
  whole.put(fields.bytes);
  return std::move(whole.bytes);
}

std::optional<KeeperMessage> decode(std::string& bytes) {
  FieldReader whole{bytes};
  const std::size_t kind = whole.take_size();
  const std::size_t size = whole.take_size();
  if (bytes.size() < 2 * sizeof(std::int64_t) || whole.rest.size() < size) {
    return std::nullopt;
  }
  std::optional<KeeperMessage> message = read_message(kind, {whole.take(size)});
  bytes.erase(0, bytes.size() - whole.rest.size());
  return message;
}

}  // namespace jobq::workers
