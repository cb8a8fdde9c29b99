#include "deploy/job/job.h"

#include "deploy/job/launch_context.h"
#include "proto/store.pb.h"

namespace bsp::deploy {

void JobInfo::set_state(const std::string& state) {
  view.state = state;
  view.trials.set_job_is_over(view.is_over());
  if (!view.is_over()) return;
  // Their pids may be other processes' by now.
  view.sample.workers.clear();
  if (state != "failed") view.leader = {};
}

Job::Job(const Backend& backend, BackendSettings settings, Warn warn)
    : backend_(backend), settings_(std::move(settings)), warn_(std::move(warn)) {}

Job Job::submit(const Backend& backend, JobRequest request, runtime::Plugin& plugin,
                JobCallbacks callbacks) {
  request.target.backend = backend.name;
  Job job(backend, request.target.settings, callbacks.warning);
  job.context_ = std::make_unique<LaunchContext>(std::move(request), plugin, std::move(callbacks));
  job.name_ = job.context_->admitted_name();
  job.outcome_ =
      std::async(std::launch::async, &LaunchContext::run, job.context_.get(), std::cref(backend));
  return job;
}

Job Job::find(const Backend& backend, BackendSettings settings, std::string name, Warn warn) {
  Job job(backend, std::move(settings), std::move(warn));
  std::promise<std::string> known;
  known.set_value(std::move(name));
  job.name_ = known.get_future();
  return job;
}

Job::Job(Job&&) noexcept = default;

Job::~Job() {
  if (!outcome_.valid()) return;
  context_->request_stop({Status::kInterrupted, "interrupted"});
  outcome_.wait();
}

std::unique_ptr<JobControl> Job::control() const { return backend_.find(name(), settings_, warn_); }

JobInfo Job::status() const { return control()->status(); }

void Job::scale(uint32_t workers) const { control()->scale(workers); }

uint64_t Job::checkpoint(const std::string& folder) const { return control()->checkpoint(folder); }

std::optional<std::string> Job::cancel() const { return control()->cancel(); }

proto::StoreAnswer Job::call_store(const proto::StoreRequest& request) const {
  return control()->call_store(request);
}

void Job::check_is_submitted() const {
  if (!context_) throw Error(Status::kBadInput, "job " + name() + " was found, not submitted");
}

bool Job::stop(Outcome why) {
  check_is_submitted();
  return context_->request_stop(std::move(why));
}

Outcome Job::wait() const {
  check_is_submitted();
  return outcome_.get();
}

}  // namespace bsp::deploy
