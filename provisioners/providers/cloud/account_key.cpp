#include "provisioners/providers/cloud/account_key.hpp"

#include <algorithm>
#include <format>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/intake/text_file.hpp"

namespace jobq::provisioners {
namespace {

/// What is between the quotes, or before a comment.
std::string bare(std::string_view value) {
  value = trim(value);
  if (value.starts_with('"') || value.starts_with('\'')) {
    return std::string(trim(value.substr(1, value.find(value.front(), 1) - 1)));
  }
  return std::string(trim(value.substr(0, value.find(" #"))));
}

/// runpodctl writes `apikey` at the top, and RunPod's Python package `api_key` under `[default]`.
std::string key_in_settings(std::string_view text) {
  bool is_default = true;
  for (const std::string& line : split(text, '\n')) {
    const std::size_t equals = line.find('=');
    const std::string name = lowercase(trim(std::string_view(line).substr(0, equals)));
    if (name.starts_with('[')) {
      is_default = name.starts_with("[default]");
    } else if (is_default && equals != std::string::npos &&
               (name == "apikey" || name == "api_key")) {
      if (std::string key = bare(line.substr(equals + 1)); !key.empty()) {
        return key;
      }
    }
  }
  return "";
}

std::string key_in_file(const fs::path& file) {
  if (std::error_code ignored; !fs::exists(file, ignored)) {
    return "";
  }
  std::string text = intake::read_text_file(file, 64 * 1024);
  if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
      text.starts_with(byte_order_mark)) {
    text.erase(0, byte_order_mark.size());
  }
  return file.extension() == ".toml" ? key_in_settings(text) : bare(text);
}

AccountKey checked(std::string secret, std::string source) {
  if (!std::ranges::all_of(secret, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    throw UserError(source + " holds more than a key; leave only the key in it");
  }
  return {.secret = std::move(secret), .source = std::move(source)};
}

}  // namespace

AccountKey find_account_key(const KeyPlaces& places, const Environment& environment,
                            const std::string& expired) {
  if (std::string key = bare(value_of(environment, places.variable)); !key.empty()) {
    return checked(std::move(key), places.variable);
  }
  const std::string session = key_in_file(places.session_file);
  if (!session.empty() && session != expired) {
    AccountKey key = checked(session, quote(places.session_file.string()));
    key.is_session = true;
    return key;
  }
  for (const fs::path& file : places.files) {
    if (std::string key = key_in_file(file); !key.empty()) {
      return checked(std::move(key), quote(file.string()));
    }
  }
  if (!session.empty()) {
    throw UserError(std::format("the session in {} has expired; log in again",
                                quote(places.session_file.string())));
  }
  const fs::path& usual = places.files.front();
  throw UserError(std::format("there is no API key; set {}, or put {} in {}", places.variable,
                              usual.extension() == ".toml" ? "apikey = \"KEY\"" : "the key",
                              quote(usual.string())));
}

}  // namespace jobq::provisioners
