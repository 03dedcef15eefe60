#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::top {

struct Key {
  enum class Kind : std::uint8_t {
    character,
    /// Text for the filter, and never a command.
    pasted,
    up,
    down,
    left,
    right,
    page_up,
    page_down,
    home,
    end,
    tab,
    back_tab,
    enter,
    escape,
    backspace,
    erase_line,
    redraw
  };

  Kind kind = Kind::character;
  /// One character, of the first two kinds.
  std::string text;

  bool operator==(const Key&) const = default;
};

/// Turns what a terminal sends into keys, and drops those that mean nothing here.
class KeyDecoder {
 public:
  /// A key that is cut off waits for its rest, but an ESC at the end is the Escape key.
  std::vector<Key> decode(std::string_view bytes);

 private:
  std::string pending_;
  bool is_pasting_ = false;
};

}  // namespace jobq::top
