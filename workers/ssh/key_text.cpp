#include "workers/ssh/key_text.hpp"

#include <algorithm>
#include <array>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/text.hpp"

namespace jobq::ssh {
namespace {

const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

void skip(std::string_view& bytes, std::size_t count) {
  bytes.remove_prefix(std::min(count, bytes.size()));
}

/// Four bytes of length, then that many.
std::string_view take_string(std::string_view& bytes) {
  std::size_t size = 0;
  for (const char byte : bytes.substr(0, 4)) {
    size = size * 256 + static_cast<unsigned char>(byte);
  }
  skip(bytes, 4);
  const std::string_view taken = bytes.substr(0, size);
  skip(bytes, size);
  return taken;
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::vector<unsigned char> text(bytes.size() / 3 * 4 + 5);
  const int size = ::EVP_EncodeBlock(text.data(), as_bytes(bytes), static_cast<int>(bytes.size()));
  return {text.begin(), text.begin() + size};
}

std::string from_base64(std::string_view text) {
  const std::string joined = join(fields_of(std::string(text)), "");
  std::vector<unsigned char> bytes(joined.size() + 3);
  const int size =
      ::EVP_DecodeBlock(bytes.data(), as_bytes(joined), static_cast<int>(joined.size()));
  return {bytes.begin(), bytes.begin() + std::max(size - std::ranges::count(joined, '='), 0L)};
}

std::vector<std::string> fields_of(std::string line) {
  std::ranges::replace_if(line, [](char c) { return c == '\t' || c == '\r' || c == '\n'; }, ' ');
  return nonempty_parts(line, ' ');
}

std::string type_of_key(std::string_view key) {
  return std::string(take_string(key));
}

std::string fingerprint(std::string_view key) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(as_bytes(key), key.size(), digest.data());
  const std::string text = to_base64(std::string(digest.begin(), digest.end()));
  return "SHA256:" + text.substr(0, text.find('='));
}

KeyFile read_key_text(std::string_view text) {
  constexpr std::string_view opening = "-----BEGIN OPENSSH PRIVATE KEY-----";
  if (const std::size_t start = text.find(opening); start != std::string_view::npos) {
    skip(text, start + opening.size());
    const std::string decoded = from_base64(text.substr(0, text.find('-')));
    std::string_view rest = decoded;
    skip(rest, sizeof "openssh-key-v1");
    const std::string_view cipher = take_string(rest);
    take_string(rest);  // How the passphrase becomes a key,
    take_string(rest);  // and with what salt.
    skip(rest, 4);      // The number of keys, which is 1.
    return {.public_key = std::string(take_string(rest)),
            .is_private = true,
            .is_encrypted = !cipher.empty() && cipher != "none"};
  }
  if (text.find("PRIVATE KEY-----") != std::string_view::npos) {
    return {.is_private = true, .is_encrypted = text.find("ENCRYPTED") != std::string_view::npos};
  }
  const std::vector<std::string> fields = fields_of(first_line(text));
  return {.public_key = fields.size() < 2 ? "" : from_base64(fields[1])};
}

}  // namespace jobq::ssh
