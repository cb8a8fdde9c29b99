#include "deploy/backends/local/local_launch.h"

#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "deploy/backends/local/local_admission.h"
#include "deploy/backends/local/local_job.h"
#include "deploy/job/admission.h"
#include "deploy/job/path_checks.h"
#include "deploy/watch/exporters/exporters.h"
#include "deploy/watch/terminal/reporter.h"
#include "io/uv/uv_loop.h"
#include "runtime/output/output_folder.h"
#include "runtime/plan/checkpoint_folder.h"
#include "runtime/plan/planning.h"

namespace bsp::deploy {
namespace {

// Shows the events of a job that another launcher runs, until that one ends.
class Attachment {
 public:
  Attachment(const JobFolder& folder, Reporter& reporter) : reporter_(reporter), feed_(folder) {
    uv_fs_event_init(loop_.uv(), changes_.get());
    const auto on_change = [](uv_fs_event_t* handle, const char*, int, int) {
      static_cast<Attachment*>(handle->data)->catch_up();
    };
    io::check_uv(uv_fs_event_start(changes_.get(), on_change, folder.path().c_str(), 0),
                 "follow the job's events");
    // There is nothing to commit here, and the thread below cannot be called back.
    const auto leave = [&reporter](Status status) {
      reporter.hide_progress();
      _exit(static_cast<int>(status));
    };
    const io::SignalWatch interrupt(loop_, SIGINT, [&] { leave(Status::kInterrupted); });
    const io::SignalWatch terminate(loop_, SIGTERM, [&] { leave(Status::kUnavailable); });
    const std::jthread waiter([&] {
      const auto lock = folder.lock(FileLock::Wait::kYes);
      outcome_ = folder.outcome();
      loop_.stop();
    });
    const auto ticker = reporter.keep_showing(loop_);
    catch_up();
    loop_.run();
    catch_up();
  }

  const std::optional<Outcome>& outcome() const { return outcome_; }

 private:
  void catch_up() {
    feed_.catch_up([this](const auto& event, auto line) { reporter_.show(event, line); });
  }

  Reporter& reporter_;
  JobFeed feed_;
  io::UvLoop loop_;
  io::UvHandle<uv_fs_event_t> changes_{this};
  std::optional<Outcome> outcome_;
};

}  // namespace

Outcome launch(const JobRequest& request, runtime::Plugin& plugin, const Observer& observer,
               const RemoteWorkers::Factory& remote_workers) {
  check_files_are_readable(request, plugin);
  coord::JobSpec job_spec =
      runtime::plan_job(io::any_storage(), plugin, request.parameters, request.input);
  const JobFolder folder(request.process.job.empty()
                             ? default_job_name(request, job_spec.spec.parameters())
                             : request.process.job);
  check_paths(request, plugin, folder.job(), job_spec.input_plan);
  if (!request.from.empty()) runtime::accept_checkpoint(request.from, plugin, job_spec);
  Reporter reporter(request);
  reporter.find_logs_in(folder);
  add_exporters(reporter, request, folder.job());
  if (request.parameters.min_ratio() < job_spec.spec.parameters().min_ratio()) {
    reporter.say(
        fmt::format("{} needs every partition in every step, so --min-ratio does not apply",
                    job_spec.spec.parameters().app()));
  }
  for (JobRequest current = request;;) {
    const auto admission = admit(current, folder, job_spec, plugin);
    if (const auto* finished = std::get_if<Outcome>(&admission)) return *finished;
    if (const auto* admitted = std::get_if<Admitted>(&admission)) {
      reporter.say(
          fmt::format("{} job {}", admitted->resumes ? "resuming" : "starting", folder.job()));
      if (admitted->is_upgraded)
        reporter.say("another release of bsp-run has begun it; --fresh would start it over");
      const auto outcome = run_locally(current, folder, reporter, observer, remote_workers);
      if (!outcome) continue;
      // A run may have been done before its launcher was killed, and its output removed since.
      const auto output = runtime::OutputFolder::examine(io::any_storage(), request.output);
      if (outcome->status != Status::kDone || !admitted->resumes ||
          output.holds_result_of(job_spec.spec.fingerprint()))
        return *outcome;
      continue;
    }
    if (std::holds_alternative<Busy>(admission)) {
      folder.lock(FileLock::Wait::kYes);
      continue;
    }
    reporter.say(fmt::format("attaching to job {}, which is running", folder.job()));
    current.fresh = false;
    // If that launcher is stopped or killed, this one takes the job over.
    const auto outcome = Attachment(folder, reporter).outcome();
    if (outcome && outcome->status != Status::kUnavailable &&
        outcome->status != Status::kInterrupted)
      return *outcome;
  }
}

}  // namespace bsp::deploy
