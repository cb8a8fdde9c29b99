// Running a job from a terminal: its progress, and the signals that stop it.
#include <unistd.h>

#include <csignal>
#include <mutex>

#include "deploy/backends/pool/backend.h"
#include "deploy/cli/commands.h"
#include "deploy/job/job.h"
#include "deploy/process/shell.h"
#include "deploy/watch/exporters/exporters.h"
#include "deploy/watch/terminal/reporter.h"
#include "io/uv/uv_loop.h"

namespace bsp::deploy {
namespace {

constexpr Duration kRedrawInterval = 200ms;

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

class JobInTerminal {
 public:
  JobInTerminal(const Backend& backend, const JobRequest& request, runtime::Plugin& plugin)
      : request_(request), job_(Job::submit(backend, request, plugin, callbacks())) {}

  Outcome wait() {
    if (!request_.quiet) redraw_->start(kRedrawInterval);
    loop_.run();
    return job_.wait();
  }

 private:
  JobCallbacks callbacks() {
    JobCallbacks callbacks{.warning = print_warning, .ended = [this] { loop_.stop(); }};
    callbacks.planned = [this](const std::string& job, const std::string& logs) {
      const std::lock_guard lock(mutex_);
      add_exporters(reporter_.emplace(request_, logs), request_, job);
    };
    callbacks.event = [this](const auto& event, std::string_view line) {
      const std::lock_guard lock(mutex_);
      reporter_->show(event, line);
    };
    callbacks.notice = [this](const std::string& text) {
      const std::lock_guard lock(mutex_);
      reporter_->say(text);
    };
    callbacks.printed = [this](const std::string& process, std::string_view line) {
      const std::lock_guard lock(mutex_);
      reporter_->pass_on(process, line);
    };
    return callbacks;
  }

  void redraw() {
    redraw_->start(kRedrawInterval);
    // Signals must be heard even while the job's thread is stuck, as when --events is a pipe.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock && reporter_) reporter_->show_progress();
  }

  // A job that cannot take the request now has nothing to commit, and may be stuck in a system
  // call.
  void stop(int signal, const Outcome& why) {
    if (job_.stop(why)) return;
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }

  const JobRequest& request_;
  io::UvLoop loop_;
  std::mutex mutex_;  // The job's thread reports, and this one redraws.
  std::optional<Reporter> reporter_;
  std::unique_ptr<io::Timer> redraw_ = loop_.timer([this] { redraw(); });
  io::SignalWatch interrupt_{loop_, SIGINT,
                             [this] { stop(SIGINT, {Status::kInterrupted, "interrupted"}); }};
  io::SignalWatch terminate_{
      loop_, SIGTERM, [this] { stop(SIGTERM, {Status::kUnavailable, "stopped by SIGTERM"}); }};
  Job job_;
};

}  // namespace

Outcome run_job(const Backend& backend, const JobRequest& request, runtime::Plugin& plugin) {
  // The launcher of a job on a pool uses storage too, perhaps with credentials from --env.
  for (const auto& [option, text] : request.target.settings) {
    if (backend.name != kPool || option != "env") continue;
    const auto [name, value] = parse_variable(text);
    setenv(name.c_str(), value.c_str(), /*replace=*/1);
  }
  return JobInTerminal(backend, request, plugin).wait();
}

void print_warning(const std::string& text) {
  std::fputs(render({{"bsp-run: " + text}}, STDERR_FILENO).c_str(), stderr);
}

}  // namespace bsp::deploy
