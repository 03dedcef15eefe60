#include "workers/ssh/batched_aes.hpp"

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#include <openssl/core_dispatch.h>
#include <openssl/evp.h>
#include <openssl/provider.h>

namespace jobq::ssh {
namespace {

using Byte = unsigned char;

EVP_CIPHER* default_aes() {
  static EVP_CIPHER* const cipher = ::EVP_CIPHER_fetch(nullptr, "AES-128-CTR", "provider=default");
  return cipher;
}

/// In counter mode, both ways are an exclusive or with what zeros encrypt to.
class KeyStream {
 public:
  bool start(const Byte* key, const Byte* counter) {
    used_ = batch_.size();
    return cipher_ &&
           ::EVP_EncryptInit_ex2(cipher_.get(), default_aes(), key, counter, nullptr) == 1;
  }

  /// False unless `size` is in whole blocks, as all of an SSH packet is.
  bool apply(const Byte* in, Byte* out, std::size_t size) {
    if (size % sizeof(Block) != 0) {
      return false;
    }
    for (std::size_t at = 0; at < size; at += sizeof(Block)) {
      if (used_ == batch_.size() && !refill()) {
        return false;
      }
      Block block{};
      std::memcpy(block.data(), in + at, sizeof block);
      const Block& mask = batch_[used_++];
      block = {block[0] ^ mask[0], block[1] ^ mask[1]};
      std::memcpy(out + at, block.data(), sizeof block);
    }
    return true;
  }

 private:
  using Block = std::array<std::uint64_t, 2>;

  bool refill() {
    batch_ = {};
    used_ = 0;
    auto* bytes = reinterpret_cast<Byte*>(batch_.data());
    int count = 0;
    return ::EVP_EncryptUpdate(cipher_.get(), bytes, &count, bytes, sizeof batch_) == 1;
  }

  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher_{::EVP_CIPHER_CTX_new(),
                                                                     ::EVP_CIPHER_CTX_free};
  std::array<Block, 256> batch_{};
  std::size_t used_ = 0;
};

// The functions of provider-cipher(7).

void* new_stream(void* /*provider*/) {
  return new (std::nothrow) KeyStream;
}

void free_stream(void* stream) {
  delete static_cast<KeyStream*>(stream);
}

int start_stream(void* stream, const Byte* key, std::size_t /*key_size*/, const Byte* counter,
                 std::size_t /*counter_size*/, const OSSL_PARAM* /*parameters*/) {
  return static_cast<KeyStream*>(stream)->start(key, counter) ? 1 : 0;
}

int apply_stream(void* stream, Byte* out, std::size_t* written, std::size_t room, const Byte* in,
                 std::size_t size) {
  *written = size;
  return size <= room && static_cast<KeyStream*>(stream)->apply(in, out, size) ? 1 : 0;
}

int end_stream(void* /*stream*/, Byte* /*out*/, std::size_t* written, std::size_t /*room*/) {
  *written = 0;
  return 1;
}

int describe_aes(OSSL_PARAM* parameters) {
  return ::EVP_CIPHER_get_params(default_aes(), parameters);
}

OSSL_DISPATCH entry(int id, auto* function) {
  return {.function_id = id, .function = reinterpret_cast<void (*)()>(function)};
}

const OSSL_ALGORITHM* list_algorithms(void* /*provider*/, int operation, int* is_uncached) {
  static const std::array functions{entry(OSSL_FUNC_CIPHER_NEWCTX, new_stream),
                                    entry(OSSL_FUNC_CIPHER_FREECTX, free_stream),
                                    entry(OSSL_FUNC_CIPHER_ENCRYPT_INIT, start_stream),
                                    entry(OSSL_FUNC_CIPHER_DECRYPT_INIT, start_stream),
                                    entry(OSSL_FUNC_CIPHER_CIPHER, apply_stream),
                                    entry(OSSL_FUNC_CIPHER_UPDATE, apply_stream),
                                    entry(OSSL_FUNC_CIPHER_FINAL, end_stream),
                                    entry(OSSL_FUNC_CIPHER_GET_PARAMS, describe_aes),
                                    OSSL_DISPATCH{}};
  static const std::array ciphers{OSSL_ALGORITHM{.algorithm_names = "AES-128-CTR",
                                                 .property_definition = "provider=jobq",
                                                 .implementation = functions.data()},
                                  OSSL_ALGORITHM{}};
  *is_uncached = 0;
  return operation == OSSL_OP_CIPHER ? ciphers.data() : nullptr;
}

int start_provider(const OSSL_CORE_HANDLE* /*core*/, const OSSL_DISPATCH* /*offered*/,
                   const OSSL_DISPATCH** provided, void** /*provider*/) {
  static const std::array functions{entry(OSSL_FUNC_PROVIDER_QUERY_OPERATION, list_algorithms),
                                    OSSL_DISPATCH{}};
  *provided = functions.data();
  return 1;
}

}  // namespace

void use_batched_aes() {
  if (default_aes() == nullptr || ::EVP_default_properties_is_fips_enabled(nullptr) != 0 ||
      ::OSSL_PROVIDER_add_builtin(nullptr, "jobq", start_provider) != 1) {
    return;
  }
  static const std::unique_ptr<OSSL_PROVIDER, int (*)(OSSL_PROVIDER*)> provider(
      ::OSSL_PROVIDER_try_load(nullptr, "jobq", /*retain_fallbacks=*/1), ::OSSL_PROVIDER_unload);
  if (provider) {
    ::EVP_set_default_properties(nullptr, "?provider=jobq");
  }
}

}  // namespace jobq::ssh
