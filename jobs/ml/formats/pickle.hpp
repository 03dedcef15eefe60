#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::ml {

inline constexpr std::size_t max_pickle_bytes = std::size_t{16} << 20U;

/// A value in a pickle. Calls are described, never made.
struct PickleValue {
  enum class Kind {
    other,       ///< None, a float, bytes or a very long integer
    integer,     ///< `number`
    text,        ///< `text`
    sequence,    ///< `items`
    dict,        ///< `items`: key, value, key, value...
    global,      ///< `text`: module.name
    call,        ///< `text`: the global that would be called; `items`: its arguments
    persistent,  ///< `items`: the persistent id
  };

  Kind kind = Kind::other;
  std::int64_t number = 0;
  std::string_view text;
  std::vector<const PickleValue*> items;
};

/// The values of a Python pickle of protocol 2 to 5, as inert data. They may form cycles, and live
/// as long as both this object and the bytes do.
class Pickle {
 public:
  /// Throws Error if the pickle is damaged or past the limits.
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;
  ~Pickle() = default;

  [[nodiscard]] const PickleValue& root() const { return *root_; }

 private:
  class Machine;

  std::deque<PickleValue> values_;
  std::deque<std::string> names_;
  const PickleValue* root_ = nullptr;
};

}  // namespace jobq::ml
