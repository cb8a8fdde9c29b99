#include "deploy/watch/exporters/exporters.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <mutex>

#include "deploy/watch/exporters/prometheus.h"
#include "deploy/watch/exporters/trace_file.h"
#include "deploy/watch/web/web.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

// The server's threads have a view of their own, so that a scrape never waits for the launcher.
struct SharedView {
  std::mutex mutex;
  watch::JobView view;
};

void serve_metrics(Reporter& reporter, const proto::Address& address) {
  const auto shared = std::make_shared<SharedView>();
  const auto answer = [shared](const WebRequest& request) -> WebResponse {
    if (request.path != "/metrics") return {.status = 404, .body = "See /metrics.\n"};
    PrometheusMetrics metrics;
    if (const std::lock_guard lock(shared->mutex); !shared->view.job.empty())
      metrics.add(shared->view, runtime::unix_seconds());
    return metrics.response();
  };
  const std::string& host = address.host().empty() ? kLoopback : address.host();
  const std::shared_ptr server = listen_on(host, address.port(), answer);
  reporter.say(fmt::format("metrics at http://{}:{}/metrics",
                           host.find(':') == std::string::npos ? host : "[" + host + "]",
                           server->port()));
  reporter.add_listener([shared, server](const coord::Event& event, std::string_view) {
    const std::lock_guard lock(shared->mutex);
    shared->view.add(event);
  });
}

void write_trace(Reporter& reporter, const std::string& path) {
  const auto lock = std::make_shared<std::optional<FileLock>>(
      FileLock::take(io::Descriptor::open(path, O_RDWR | O_CREAT), FileLock::Wait::kNo));
  if (!*lock) refuse("another command is writing to " + path);
  auto file = std::make_shared<TraceFile>(path);
  reporter.say("tracing to " + path);
  reporter.add_listener(
      [file, lock, &reporter](const coord::Event& event, std::string_view line) mutable {
        try {
          if (file) file->add(event, line);
        } catch (const Error& error) {
          reporter.say(fmt::format("{}; the trace ends here", error.what()));
          file.reset();
        }
      });
}

}  // namespace

void add_exporters(Reporter& reporter, const JobRequest& request, const std::string& job) {
  const auto open_for = [&](const char* option, const auto& open) {
    try {
      open();
    } catch (const Error& error) {
      const std::string message = fmt::format("{}: {}", option, error.what());
      // The same command, run again, must attach although the first has the port and the file.
      const JobFolder folder(job);
      if (!folder.has(JobFolder::kCluster) && !folder.has_launcher()) refuse(message);
      reporter.say(message + "; going on without it");
    }
  };
  if (request.metrics) open_for("--metrics", [&] { serve_metrics(reporter, *request.metrics); });
  if (!request.settings.trace()) return;
  open_for("--trace", [&] { write_trace(reporter, trace_path(request, job)); });
}

}  // namespace bsp::deploy
