#pragma once

#include <string>

#include "clients/web/url.hpp"

namespace jobq::web {

/// A header that is absent is empty.
struct HttpRequest {
  bool is_post = false;
  Url url;
  std::string host;
  std::string origin;
  std::string authorization;
};

struct HttpResponse {
  int status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
  /// Whether the same address always gives the same bytes.
  bool is_constant = false;
};

}  // namespace jobq::web
