#include "base/command_line/arguments.hpp"

#include <algorithm>
#include <charconv>
#include <format>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobq {
namespace {

template <typename T>
std::optional<T> parsed(const Arguments& arguments, std::string_view name,
                        T (*parse)(std::string_view)) {
  const std::optional<std::string> text = arguments.value(name);
  try {
    return text ? std::optional(parse(*text)) : std::nullopt;
  } catch (const UsageError& error) {
    throw UsageError(std::format("--{}: {}", name, error.what()));
  }
}

}  // namespace

bool Arguments::has(std::string_view name) const {
  return std::ranges::find(options, name, &Given::name) != options.end();
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  const auto given = std::ranges::find(options, name, &Given::name);
  return given == options.end() ? std::nullopt : std::optional(given->value);
}

std::vector<std::string> Arguments::values(std::string_view name) const {
  std::vector<std::string> all;
  for (const Given& given : options) {
    if (given.name == name) {
      all.push_back(given.value);
    }
  }
  return all;
}

std::string Arguments::text(std::string_view name) const {
  const std::optional<std::string> given = value(name);
  if (given && given->empty()) {
    throw UsageError(std::format("--{} has an empty value; give one, or leave it out", name));
  }
  return given.value_or("");
}

std::optional<int> Arguments::integer(std::string_view name, int least, int most) const {
  const std::optional<std::string> given = value(name);
  if (!given) {
    return std::nullopt;
  }
  const std::optional<std::int64_t> number = read_integer(*given);
  if (!number || *number < least || *number > most) {
    const bool unbounded = most == std::numeric_limits<int>::max() && number <= most;
    throw UsageError(std::format("--{} takes a whole number from {} {}, not {}", name, least,
                                 unbounded ? "up" : std::format("to {}", most), quote(*given)));
  }
  return static_cast<int>(*number);
}

std::optional<Millis> Arguments::duration(std::string_view name) const {
  return parsed(*this, name, parse_duration);
}

std::optional<std::int64_t> Arguments::size(std::string_view name) const {
  return parsed(*this, name, parse_size);
}

std::map<std::string, std::string> Arguments::pairs(std::string_view name) const {
  std::map<std::string, std::string> all;
  for (const std::string& pair : values(name)) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError(std::format("--{} takes KEY=VALUE, not {}", name, quote(pair)));
    }
    const std::string given = pair.substr(equals + 1);
    const auto [entry, added] = all.emplace(pair.substr(0, equals), given);
    if (!added && entry->second != given) {
      throw UsageError(
          std::format("--{} gives {} two values; keep one", name, quote(entry->first)));
    }
  }
  return all;
}

void Arguments::refuse_together(std::string_view one, std::string_view other) const {
  if (has(one) && has(other)) {
    throw UsageError(std::format("--{} and --{} exclude each other; keep one", one, other));
  }
}

std::optional<std::int64_t> read_integer(std::string_view text) {
  std::int64_t number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(number)
                                                                   : std::nullopt;
}

}  // namespace jobq
