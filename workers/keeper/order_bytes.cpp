// A message is its kind, its size, and its fields in order. Fields are only ever added at the end,
// and missing ones keep their defaults, since a worker may outlive an upgrade of its keeper.
// Going through a JSON tree, as other messages do, took a tenth of the time of a short task.

#include <cstring>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "workers/keeper/orders.hpp"

namespace jobq {
namespace {

template <typename Message>
auto fields_of(Message& it) {
  using Kind = std::remove_const_t<Message>;
  if constexpr (std::is_same_v<Kind, RunOrder>) {
    return std::tie(it.command, it.environment, it.cwd, it.upload, it.attempt, it.stamp, it.output,
                    it.log, it.log_limit, it.events, it.staging, it.exit_record,
                    it.plain_exit_record, it.timeout_ms, it.grace_ms, it.memory, it.cgroups,
                    it.gpu_locks, it.patience_ms, it.keep_warm_ms, it.continues_log, it.read_only,
                    it.asks_git);
  } else if constexpr (std::is_same_v<Kind, StopOrder>) {
    return std::tie(it.reason, it.at_once);
  } else if constexpr (std::is_same_v<Kind, Started>) {
    return std::tie(it.pid, it.commit, it.is_dirty);
  } else if constexpr (std::is_same_v<Kind, Exit>) {
    return std::tie(it.code, it.signal, it.intervention, it.detail, it.events_before_stop,
                    it.stderr_end, it.stuck, it.at_ms, it.is_plain, it.was_disk_low);
  } else {
    return std::tie(it.idle_ms);
  }
}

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
template <std::size_t Index = 0>
std::optional<KeeperMessage> read_message(std::size_t kind, FieldReader reader) {
  if constexpr (Index == std::variant_size_v<KeeperMessage>) {
    return std::nullopt;
  } else {
    if (kind != Index + 1) {
      return read_message<Index + 1>(kind, reader);
    }
    std::variant_alternative_t<Index, KeeperMessage> message;
    std::apply([&](auto&... field) { (reader.get(field), ...); }, fields_of(message));
    return message;
  }
}

}  // namespace

std::string encode(const KeeperMessage& message) {
  FieldWriter fields;
  std::visit(
      [&](const auto& body) {
        std::apply([&](const auto&... field) { (fields.put(field), ...); }, fields_of(body));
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

}  // namespace jobq
