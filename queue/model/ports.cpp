#include "queue/model/ports.hpp"

#include "base/text.hpp"

namespace jobq {
namespace {

constexpr std::size_t longest_name = 64;

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && lowercase(text).find_first_not_of(characters) == std::string::npos;
}

bool is_plain(std::string_view text) {
  return consists_of(text, "abcdefghijklmnopqrstuvwxyz0123456789_.-");
}

}  // namespace

std::string port_complaint(std::string_view name, std::int64_t port) {
  if (name.size() > longest_name || !is_plain(name)) {
    return quote(name) + " cannot name a port; use up to 64 letters, digits, '_', '.' and '-'";
  }
  if (port < 1 || port > 65535) {
    return "the port " + quote(name) + " must be a whole number from 1 to 65535";
  }
  return "";
}

std::string port_url(std::string_view address, std::int64_t port) {
  std::string host(address);
  if (!is_plain(host)) {
    if (!consists_of(host, "0123456789abcdef:.")) {
      return "";
    }
    host = '[' + host + ']';
  }
  return "http://" + host + ':' + std::to_string(port) + '/';
}

}  // namespace jobq
