#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "base/environment.hpp"

namespace jobq {

/// This host's file of trusted certificates, or "". libcurl's own default names a path on the
/// machine that built it.
inline std::string certificate_bundle(const Environment& environment) {
  for (const char* name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (std::string path = value_of(environment, name); !path.empty()) {
      return path;
    }
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
      return path;
    }
  }
  return "";
}

}  // namespace jobq
