#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace jobq {

/// Environment variables. Values are bytes, not always UTF-8, and may be secrets: never show them.
using Environment = std::map<std::string, std::string, std::less<>>;

/// This process's own.
Environment current_environment();

/// Empty if `name` is unset.
std::string value_of(const Environment& environment, std::string_view name);

/// `NAME=value` entries, each ended by a zero byte, as in /proc/PID/environ.
std::string pack_environment(const Environment& environment);
Environment unpack_environment(std::string_view packed);

}  // namespace jobq
