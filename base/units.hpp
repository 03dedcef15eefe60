#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace jobq {

/// Reads `500ms`, `90s`, `1.5h`, `1h30m`, `2d`; a bare number is seconds. Throws UsageError.
Millis parse_duration(std::string_view text);

/// Reads `512M`, `8G`, `1.5GiB` in powers of 1024, as bytes. Throws UsageError.
std::int64_t parse_size(std::string_view text);

/// Short and rounded, for people: `250ms`, `4.2s`, `3m05s`, `2h10m`.
std::string format_duration(Millis duration);

/// Short and rounded, for people: `512M`, `7.8G`.
std::string format_size(std::int64_t bytes);

}  // namespace jobq
