#include "deploy/backends/local/backend.h"

#include <fmt/core.h>

#include <filesystem>
#include <thread>

#include "coordinator/control/publishing.h"
#include "deploy/backends/local/local_commands.h"
#include "deploy/job/admission.h"
#include "deploy/job/cleanup.h"
#include "deploy/job/launch_context.h"
#include "deploy/job/path_checks.h"
#include "io/net/secret.h"
#include "io/storage/location.h"
#include "io/uv/uv_loop.h"
#include "runtime/output/output_folder.h"
#include "runtime/plan/checkpoint_folder.h"
#include "runtime/plan/planning.h"

namespace bsp::deploy {
namespace {

std::string read_secret(const std::string& path) {
  io::Secret::read(path);
  return *io::local_storage().read_all(path);
}

EarlierRun earlier_run(const JobRequest& request, const JobFolder& folder, bool is_locked) {
  const auto spec = folder.spec();
  if (!spec) return {};
  EarlierRun run{*spec, folder.outcome()};
  if (folder.is_unfinished()) run.state = RunState::kResumable;
  if (is_locked && !run.outcome) run.state = RunState::kSupervised;
  const std::string& secret_file = request.process.secret_file;
  const std::string zk =
      folder.has(JobFolder::kEmbedded) ? "" : folder.read(JobFolder::kEnsemble).value_or("");
  if (zk != request.process.zk) {
    run.other_difference = zk.empty() ? "the embedded ZooKeeper" : "--zk " + zk;
  } else if (!secret_file.empty() && folder.read(JobFolder::kSecret) != read_secret(secret_file)) {
    run.other_difference = "another secret";
  }
  return run;
}

// Writes what the processes and later commands need. The spec comes last, because it says that
// there is a run.
void prepare_folder(const JobRequest& request, const JobFolder& folder,
                    const Admission& admission) {
  io::Storage& storage = io::local_storage();
  if (admission.action == Action::kStart) {
    if (!request.process.secret_file.empty()) {
      folder.write(JobFolder::kSecret, read_secret(request.process.secret_file));
      folder.remove(JobFolder::kAlias);
    } else if (!folder.has(JobFolder::kSecret)) {
      folder.write(JobFolder::kSecret, io::to_hex(io::random_bytes(io::kKeyBytes)));
    }
    if (request.process.zk.empty()) {
      storage.make_folder(folder.path(JobFolder::kEmbedded));
    } else {
      folder.write(JobFolder::kEnsemble, request.process.zk);
    }
  }
  const proto::Spec spec =
      prepare_run(request, folder.job(), admission, io::to_hex(io::random_bytes(8)));
  if (!io::is_url(spec.output())) storage.create(coord::work_folder(spec) + "/" + kLocalRunFile);
  if (const std::string& plan = admission.job_spec.input_plan; !plan.empty())
    storage.create(folder.path(runtime::kInputPlanFile))->append(plan);
  FeedWriter::clear(folder);
  storage.make_folder(folder.path(runtime::kLogFolder));
  folder.write(runtime::kSpecFile, spec.SerializeAsString());
  folder.set_outcome(std::nullopt);
  folder.remove(JobFolder::kCluster);
}

// Waits for the launcher that holds a job's lock to end, and stops the loop then. A thread that
// waits for a lock cannot be interrupted, so it may outlive this object.
class LauncherWatch {
 public:
  LauncherWatch(io::UvLoop& loop, const JobFolder& folder) {
    shared_->loop = &loop;
    std::thread([shared = shared_, folder] {
      auto job_lock = folder.lock(FileLock::Wait::kYes);
      const std::lock_guard lock(shared->mutex);
      if (shared->loop == nullptr) return;
      shared->outcome = folder.outcome();
      job_lock.reset();
      shared->loop->stop();
    }).detach();
  }

  ~LauncherWatch() {
    const std::lock_guard lock(shared_->mutex);
    shared_->loop = nullptr;
  }

  // Once it has stopped the loop. None if that launcher was killed.
  const std::optional<Outcome>& outcome() const { return shared_->outcome; }

 private:
  struct Shared {
    std::mutex mutex;
    io::UvLoop* loop = nullptr;
    std::optional<Outcome> outcome;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

// Passes on the events of a job that another launcher runs. None if that launcher was stopped or
// killed, so that this one is to take the job over.
std::optional<Outcome> attach(LaunchContext& context, const JobFolder& folder) {
  context.client.notice(fmt::format("attaching to job {}, which is running", folder.job()));
  context.request.fresh = false;
  context.set_admitted();
  io::UvLoop loop;
  FeedReader feed(folder);
  io::Callback catch_up = [&] {
    feed.catch_up([&](const auto& event, auto line) { context.forward_event(event, line); });
  };
  const io::UvHandle<uv_fs_event_t> changes(&catch_up);
  uv_fs_event_init(loop.uv(), changes.get());
  const auto on_change = [](uv_fs_event_t* handle, const char*, int, int) {
    (*static_cast<io::Callback*>(handle->data))();
  };
  io::check_uv(uv_fs_event_start(changes.get(), on_change, folder.path().c_str(), 0),
               "follow the job's events");
  std::optional<Outcome> stopped;
  const LaunchContext::StopListener stops(context, loop, [&](const Outcome& why) {
    stopped = Outcome{why.status, why.message + "; the job goes on"};
    loop.stop();
  });
  const LauncherWatch launcher(loop, folder);
  catch_up();
  loop.run();
  if (stopped) return stopped;
  catch_up();
  const auto& outcome = launcher.outcome();
  return outcome && !outcome->is_stopped() ? outcome : std::nullopt;
}

// None if the job must be admitted again.
std::optional<Outcome> admit_and_run(LaunchContext& context, const JobFolder& folder,
                                     const coord::JobSpec& planned,
                                     const std::function<std::optional<Outcome>()>& run) {
  const JobRequest& request = context.request;
  std::optional<FileLock> all_jobs = JobFolder::lock_all();
  const auto job_lock = folder.lock(FileLock::Wait::kNo);
  const EarlierRun earlier = earlier_run(request, folder, /*is_locked=*/!job_lock);
  if (!job_lock) all_jobs.reset();
  if (!job_lock && earlier.state != RunState::kSupervised) {
    // Some command holds the job for a moment, or its launcher is just leaving.
    folder.lock(FileLock::Wait::kYes);
    return std::nullopt;
  }

  const Admission admission =
      admit(request, context.plugin, planned, earlier, [&] { return lock_output(request.output); });
  if (admission.action == Action::kAttach) return attach(context, folder);
  if (admission.finished) {
    remove_orphaned_runs(request.output);
    return admission.finished;
  }
  const bool resumes = admission.action == Action::kResume;
  if (!resumes) discard_run(folder, context.client.warning);
  prepare_folder(request, folder, admission);
  all_jobs.reset();

  context.client.notice(fmt::format("{} job {}", resumes ? "resuming" : "starting", folder.job()));
  if (admission.is_upgraded)
    context.client.notice("another release of bsp-run has begun it; --fresh would start it over");
  auto outcome = run();
  if (!outcome || outcome->status != Status::kDone || !resumes) return outcome;
  // The run may have been done before its launcher was killed, and its output removed since.
  const auto output = runtime::OutputFolder::examine(io::any_storage(), request.output);
  return output.holds_result_of(planned.spec.fingerprint()) ? outcome : std::nullopt;
}

}  // namespace

void LocalBackend::check(const JobRequest& request) const {
  const runtime::ProcessOptions& process = request.process;
  if (request.target.detach || request.target.dry_run)
    refuse("--{} is for a cluster; add --on", request.target.detach ? "detach" : "dry-run");
  if (!process.scratch.empty() && !std::filesystem::is_directory(process.scratch))
    refuse("--scratch: there is no folder {}", process.scratch);
  if (process.first_port != 0 && process.last_port - process.first_port + 1U < 2 * request.masters)
    refuse("--ports: {} masters need {} ports", request.masters, 2 * request.masters);
}

Outcome LocalBackend::launch(LaunchContext& context,
                             const RemoteWorkers::Factory& remote_workers) const {
  const JobRequest& request = context.request;
  check_files_are_readable(request, context.plugin);
  coord::JobSpec planned =
      runtime::plan_job(io::any_storage(), context.plugin, request.parameters, request.input);
  const JobFolder folder(job_name(request, planned.spec.parameters()));
  check_paths(request, context.plugin, folder.job(), planned.input_plan);
  if (!request.from.empty()) runtime::accept_checkpoint(request.from, context.plugin, planned);
  context.set_planned(folder.job(), folder.path(runtime::kLogFolder));
  if (request.parameters.min_ratio() < planned.spec.parameters().min_ratio()) {
    context.client.notice(
        fmt::format("{} needs every partition in every step, so --min-ratio does not apply",
                    planned.spec.parameters().app()));
  }
  const auto run = [&] { return run_admitted(context, folder, remote_workers); };
  for (;;) {
    if (auto outcome = admit_and_run(context, folder, planned, run)) return std::move(*outcome);
  }
}

std::unique_ptr<JobControl> LocalBackend::find(const std::string& job, const BackendSettings&,
                                               const Warn& warn) const {
  return std::make_unique<LocalJobControl>(job, warn);
}

std::optional<std::vector<JobInfo>> LocalBackend::list(const BackendSettings&) const {
  return std::nullopt;
}

}  // namespace bsp::deploy
