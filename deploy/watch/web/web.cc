#include "deploy/watch/web/web.h"

#include <fmt/core.h>

#include <cstring>

#include "io/base/error.h"
#include "io/base/installation.h"

namespace bsp::deploy {
namespace {

bool is_loopback(const std::string& host) {
  return host == kLoopback || host == "::1" || strcasecmp(host.c_str(), "localhost") == 0;
}

// The port says nothing, since a tunnel may have another.
std::string host_in(const std::string& header) {
  if (header.starts_with('[')) return header.substr(1, header.find(']') - 1);
  return header.substr(0, header.find(':'));
}

}  // namespace

const Web& web() {
  static const auto kEntry = io::module_entry<decltype(bsp_web)>("web", "bsp_web", "serve HTTP");
  return *kEntry();
}

std::unique_ptr<WebServer> listen_on(const std::string& host, uint16_t port,
                                     WebServer::Handler handler) {
  const auto guarded = [is_local = is_loopback(host),
                        handler = std::move(handler)](const WebRequest& request) -> WebResponse {
    if (is_local && !is_loopback(host_in(request.host)))
      return {.status = 403, .body = "Ask for this page at 127.0.0.1 or localhost.\n"};
    try {
      return handler(request);
    } catch (...) {
      const Error error = to_error(std::current_exception());
      return {.status = error.status() == Status::kBadInput ? 404 : 500,
              .body = fmt::format("{}\n", error.what())};
    }
  };
  if (auto server = web().serve(host, port, guarded)) return server;
  refuse("cannot listen on port {} of {}: {}", port, host,
         errno == 0 ? "there is no such address" : std::strerror(errno));
}

}  // namespace bsp::deploy
