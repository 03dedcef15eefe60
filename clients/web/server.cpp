#include "clients/web/server.hpp"

#include <httplib.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace jobq::web {
namespace {

constexpr const char* content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

HttpRequest request_of(const httplib::Request& request) {
  return {.is_post = request.method == "POST",
          .url = {.path = request.path, .query = {request.params.begin(), request.params.end()}},
          .host = request.get_header_value("Host"),
          .origin = request.get_header_value("Origin"),
          .authorization = request.get_header_value("Authorization")};
}

}  // namespace

struct Server::Library : httplib::Server {};

Server::Server(const std::string& address, int port)
    : library_(std::make_unique<Library>()), port_(port) {
  library_->set_tcp_nodelay(true);
  // The library's default, SO_REUSEPORT, would let two dashboards share a port unnoticed.
  library_->set_socket_options([](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  errno = 0;
  if (port == 0) {
    port_ = library_->bind_to_any_port(address);
  } else if (!library_->bind_to_port(address, port)) {
    port_ = -1;
  }
  if (port_ < 0) {
    // A name that cannot be resolved leaves whatever the resolver met last.
    const bool is_telling = errno == EADDRINUSE || errno == EACCES;
    throw std::system_error(is_telling ? errno : EADDRNOTAVAIL, std::generic_category());
  }
}

Server::~Server() = default;

void Server::run(const std::function<HttpResponse(const HttpRequest&)>& answer) {
  const auto handler = [&](const httplib::Request& request, httplib::Response& response) {
    HttpResponse given = answer(request_of(request));
    response.status = given.status;
    response.set_header("Cache-Control",
                        given.is_constant ? "max-age=31536000, immutable" : "no-store");
    if (given.status == httplib::Unauthorized_401) {
      response.set_header("WWW-Authenticate", "Bearer");
    }
    response.set_content(std::move(given.body), given.type);
  };
  library_->Get(".*", handler).Post(".*", handler);
  library_->set_default_headers({{"Content-Security-Policy", content_security_policy},
                                 {"Cross-Origin-Opener-Policy", "same-origin"},
                                 {"Cross-Origin-Resource-Policy", "same-origin"},
                                 {"Referrer-Policy", "same-origin"},
                                 {"X-Content-Type-Options", "nosniff"}});
  library_->set_payload_max_length(4096);
  // A browser keeps up to six connections open, and each holds a thread.
  library_->new_task_queue = [] { return new httplib::ThreadPool(64); };
  library_->listen_after_bind();
}

}  // namespace jobq::web
