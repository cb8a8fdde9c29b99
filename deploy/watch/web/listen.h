#pragma once

#include "deploy/watch/web/web.h"

namespace bsp::deploy {

inline constexpr char kLoopback[] = "127.0.0.1";

// Loads the module. Both throw Error.
const Web& web();
// On loopback, it serves only requests that name loopback as their host: any other comes from a
// foreign web page whose name has been pointed at this machine.
std::unique_ptr<WebServer> listen_on(const std::string& host, uint16_t port,
                                     WebServer::Handler handler);

}  // namespace bsp::deploy
