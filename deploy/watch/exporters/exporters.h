#pragma once

#include "deploy/watch/terminal/reporter.h"
#include "deploy/watch/web/web.h"

namespace bsp::deploy {

// Both have the reporter feed what they open, which then lasts as long as it does. They throw
// Error.
void serve_metrics(Reporter& reporter, const proto::Address& address);
void write_trace(Reporter& reporter, const std::string& path);

// What Prometheus gets at /metrics.
WebResponse metrics_page(const std::vector<watch::JobView>& views, double now);

}  // namespace bsp::deploy
