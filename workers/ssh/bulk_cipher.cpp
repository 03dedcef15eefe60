// libssh2 1.11 calls OpenSSL once for each 16 bytes, and the calls cost several times what AES
// does. These two functions stand in front of OpenSSL's. Counter mode is an XOR with a stream that
// does not depend on the data, so OpenSSL is asked for that stream in bulk. Other modes pass
// through. jq-ssh has one thread.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include <openssl/evp.h>

namespace {

template <typename Function>
Function* openssls_own(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

int cipher_at_once(EVP_CIPHER_CTX* context, unsigned char* out, const unsigned char* in,
                   unsigned size) {
  static auto* const cipher = openssls_own<decltype(EVP_Cipher)>("EVP_Cipher");
  return cipher(context, out, in, size);
}

/// It belongs to its context, which libssh2 frees, and never reuses, when the keys change.
class KeyStream {
 public:
  /// Null unless the context is in counter mode.
  static KeyStream* of(EVP_CIPHER_CTX* context) {
    auto* stream = static_cast<KeyStream*>(EVP_CIPHER_CTX_get_app_data(context));
    if (stream == nullptr && EVP_CIPHER_CTX_get_mode(context) == EVP_CIPH_CTR_MODE) {
      stream = new KeyStream;
      EVP_CIPHER_CTX_set_app_data(context, stream);
    }
    return stream;
  }

  bool apply(EVP_CIPHER_CTX* context, unsigned char* out, const unsigned char* in,
             std::size_t size) {
    if (size % block_size != 0) {
      return false;  // SSH pads to whole blocks.
    }
    for (std::size_t done = 0; done < size; done += block_size, used_ += block_size) {
      if (used_ == bytes_.size() && !refill(context)) {
        return false;
      }
      // By way of a copy, which cannot overlap, so that it becomes one vector operation.
      std::array<unsigned char, block_size> block{};
      std::memcpy(block.data(), in + done, block_size);
      // NOLINTNEXTLINE(modernize-use-ranges): GCC does not vectorise that one.
      std::transform(block.begin(), block.end(), &bytes_[used_], block.begin(), std::bit_xor());
      std::memcpy(out + done, block.data(), block_size);
    }
    return true;
  }

 private:
  static constexpr std::size_t block_size = 16;

  [[gnu::noinline]] bool refill(EVP_CIPHER_CTX* context) {
    bytes_.fill(0);
    const bool is_made = cipher_at_once(context, bytes_.data(), bytes_.data(), bytes_.size()) > 0;
    used_ = is_made ? 0 : bytes_.size();
    return is_made;
  }

  std::array<unsigned char, 256 * block_size> bytes_{};
  std::size_t used_ = bytes_.size();
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

int EVP_Cipher(EVP_CIPHER_CTX* context, unsigned char* out, const unsigned char* in,
               unsigned size) {
  KeyStream* stream = KeyStream::of(context);
  if (stream == nullptr) {
    return cipher_at_once(context, out, in, size);
  }
  return stream->apply(context, out, in, size) ? static_cast<int>(size) : -1;
}

void EVP_CIPHER_CTX_free(EVP_CIPHER_CTX* context) {
  static auto* const free_context =
      openssls_own<decltype(EVP_CIPHER_CTX_free)>("EVP_CIPHER_CTX_free");
  if (context != nullptr) {
    delete static_cast<KeyStream*>(EVP_CIPHER_CTX_get_app_data(context));
  }
  free_context(context);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
