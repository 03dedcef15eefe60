#pragma once

namespace jobq::ssh {

/// libssh2 gives OpenSSL 16 bytes at a time, at which AES-CTR takes ten times as long as it need.
/// This has OpenSSL prefer a provider of AES-128-CTR that asks the default one for its key stream
/// in batches. If that cannot be arranged, the default one serves as before.
void use_batched_aes();

}  // namespace jobq::ssh
