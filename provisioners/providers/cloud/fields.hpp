#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/json_value.hpp"

// The fields of a service's reply, any of which may be null, missing or of another type than its
// documents say. Dots in `path` lead into objects.

namespace jobq::provisioners {

/// A string without the space around it, or a number or a boolean as written; else empty.
std::string text_at(const JsonValue& object, std::string_view path);

/// A finite number, also from a string that holds one.
std::optional<double> number_at(const JsonValue& object, std::string_view path);

/// An array's elements; else none.
std::span<const JsonValue> items_at(const JsonValue& object, std::string_view path);

/// As `text_at`, but empty unless it is safe as a word of a command, a URL or a file's name.
std::string name_at(const JsonValue& object, std::string_view path);

/// As `text_at`, but short, on one line and safe to print: a host's owner may have written it.
std::string words_at(const JsonValue& object, std::string_view path);

}  // namespace jobq::provisioners
