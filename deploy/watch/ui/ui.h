// What `bsp-run ui` serves: the page, and the user's jobs for it to show.
#pragma once

#include <string>

#include "deploy/watch/web/web.h"

namespace bsp::deploy {

// Throws Error if `job` is neither empty nor one of them.
WebServer::Handler make_ui(const std::string& token, const std::string& job);

}  // namespace bsp::deploy
