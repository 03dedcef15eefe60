#pragma once

#include <functional>
#include <memory>
#include <string>

#include "clients/web/http.hpp"

namespace jobq::web {

/// Speaks HTTP, and puts the headers that confine a page on every answer.
class Server {
 public:
  /// For port 0 the system chooses one. Throws std::system_error.
  Server(const std::string& address, int port);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] int port() const { return port_; }

  /// Calls `answer` on several threads at once. Returns only if the socket fails.
  void run(const std::function<HttpResponse(const HttpRequest&)>& answer);

 private:
  struct Library;
  std::unique_ptr<Library> library_;
  int port_;
};

}  // namespace jobq::web
