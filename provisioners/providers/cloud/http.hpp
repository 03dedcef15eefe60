#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/environment.hpp"

namespace jobq::provisioners {

/// Where a service is. A key may be sent there: it is https, or plain http on this host.
struct BaseUrl {
  /// Without a slash at the end.
  std::string text;
  bool is_loopback = false;
};

/// From `variable`, else `usual`. Throws UserError.
BaseUrl read_base_url(const Environment& environment, std::string_view variable,
                      std::string_view usual);

struct HttpReply {
  enum class Outcome : std::uint8_t {
    answered,
    /// No connection was made, so nothing was done.
    unsent,
    /// The server's certificate was refused, so nothing was sent.
    untrusted,
    /// No whole answer came. The request may have been carried out.
    lost
  };

  Outcome outcome = Outcome::answered;
  /// libcurl's words, unless it was answered.
  std::string failure;
  int status = 0;
  /// Names are in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
};

/// A connection to one service, kept between requests. It follows no redirect.
class Http {
 public:
  /// Throws UserError if `JQ_API_TIMEOUT` is not a duration.
  Http(BaseUrl base, const Environment& environment);

  /// Sends the request once, and blocks until the time-out at most. `json` is empty for no body.
  HttpReply send(const std::string& method, const std::string& path, const std::string& json,
                 const std::string& key);

 private:
  BaseUrl base_;
  std::string certificates_;
  Millis timeout_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

std::string url_encoded(const std::string& text);

}  // namespace jobq::provisioners
