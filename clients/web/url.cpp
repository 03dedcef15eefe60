#include "clients/web/url.hpp"

#include <cctype>
#include <format>

#include "base/command_line/arguments.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq::web {
namespace {

std::string encoded(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || std::string_view("-._,:/").find(letter) != std::string::npos) {
      result += letter;
    } else {
      result += std::format("%{:02X}", byte);
    }
  }
  return result;
}

}  // namespace

std::string Url::text(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() ? "" : found->second;
}

std::optional<std::int64_t> Url::integer(const std::string& name, std::int64_t least,
                                         std::int64_t most) const {
  const std::string value = text(name);
  const std::optional<std::int64_t> number = read_integer(value);
  if (!value.empty() && (!number || *number < least || *number > most)) {
    throw UsageError(quote(name) + " in the address must be a whole number from " +
                     std::to_string(least) + " to " + std::to_string(most) + ", not " +
                     quote(value));
  }
  return number;
}

std::optional<int> Url::small(const std::string& name, int least) const {
  const std::optional<std::int64_t> number = integer(name, least, 1'000'000'000);
  return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

Url Url::with(const std::string& name, std::string_view value) const {
  Url changed = *this;
  changed.query[name] = value;
  return changed;
}

Url Url::with(const std::string& name, std::optional<std::int64_t> value) const {
  return with(name, value ? std::to_string(*value) : "");
}

std::string Url::str() const {
  std::string result = path;
  char separator = '?';
  for (const auto& [name, value] : query) {
    if (!value.empty()) {
      result += separator + encoded(name) + '=' + encoded(value);
      separator = '&';
    }
  }
  return result;
}

Url task_url(TaskId task, std::string_view rest) {
  return {.path = "/tasks/" + std::to_string(task) + std::string(rest)};
}

Url group_url(std::string_view group) {
  // Not in the path, where a browser would act on a name such as "..".
  return Url{.path = "/group"}.with("name", group);
}

Url list_url() {
  return {.path = "/"};
}

}  // namespace jobq::web
