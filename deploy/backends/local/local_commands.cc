#include "deploy/backends/local/local_commands.h"

#include "deploy/backends/local/embedded_zookeeper.h"
#include "deploy/job/cleanup.h"
#include "deploy/job/job.h"
#include "deploy/job/job_feed.h"
#include "deploy/job/run_commands.h"
#include "deploy/job/saved_checkpoint.h"

namespace bsp::deploy {

LocalJobControl::LocalJobControl(const std::string& job, Warn warn)
    : folder_(job), warn_(std::move(warn)) {
  const FileLock all_jobs = JobFolder::lock_all();
  if (!folder_.has(runtime::kSpecFile))
    refuse("there is no job {}; `bsp-run status` lists yours", job);
}

bool LocalJobControl::is_running() {
  if (lock_) return false;
  const FileLock all_jobs = JobFolder::lock_all();
  lock_ = folder_.lock(FileLock::Wait::kNo);
  return !lock_;
}

std::string LocalJobControl::last_state() const {
  return runtime::outcome_name(folder_.outcome().value_or(Outcome{Status::kUnavailable}).status);
}

JobInfo LocalJobControl::status() {
  const bool has_launcher = folder_.has_launcher();
  JobInfo info{.now = runtime::unix_seconds(),
               .zk = folder_.read(JobFolder::kEnsemble).value_or(""),
               .logs = folder_.path(runtime::kLogFolder)};
  watch::JobView& view = info.view;
  FeedReader(folder_).skim([&](const auto& event, std::string_view) { view.add(event); });
  const proto::Spec spec = folder_.spec().value_or(proto::Spec());
  const Outcome killed = with_resume_advice({Status::kUnavailable, "its launcher was killed"});
  view.job = folder_.job();
  view.app = spec.parameters().app();
  view.run = spec.run();
  view.output = spec.output();
  view.message = folder_.outcome().value_or(killed).message;
  info.set_state(has_launcher ? "running" : last_state());
  info.backend = view.options.contains("on") ? view.options.at("on") : kLocal;
  return info;
}

void LocalJobControl::scale(uint32_t workers) {
  if (!is_running()) refuse("job {} is not running", folder_.job());
  run([workers](RunClient& client) { return scale_run(client, workers); });
}

uint64_t LocalJobControl::checkpoint(const std::string& folder) {
  if (!folder_.is_unfinished()) refuse("job {} has no unfinished work", folder_.job());
  uint64_t step = 0;
  run([&](RunClient& client) { return save_checkpoint(client, folder, &step); });
  return step;
}

std::optional<std::string> LocalJobControl::cancel() {
  if (is_running()) {
    run(cancel_run);
    return std::nullopt;
  }
  if (!folder_.is_unfinished()) return last_state();
  // The spec stays, so that `status` still shows the job.
  const proto::Spec spec = folder_.spec().value();
  discard_run(folder_, warn_);
  folder_.write(runtime::kSpecFile, spec.SerializeAsString());
  folder_.set_outcome(Outcome{Status::kCancelled, "the job was cancelled"});
  return std::nullopt;
}

proto::StoreAnswer LocalJobControl::call_store(const proto::StoreRequest& request) {
  proto::StoreRequest sent = request;
  if (!is_running()) {
    if (!folder_.is_unfinished())
      refuse("job {} is {} with nothing to resume, and has no store", folder_.job(), last_state());
    // Waiting is useless: nobody can set a key or resume the job while this holds its lock.
    sent.clear_timeout_us();
  }
  proto::StoreAnswer answer;
  run([&](RunClient& client) { return call_run_store(client, sent, &answer); });
  return answer;
}

void LocalJobControl::run(const Task& task) {
  constexpr Duration kConnectLimit = 10s;
  io::UvLoop loop;
  const auto embedded = is_running() ? std::nullopt : embed_if_needed(folder_);
  std::optional<Child> server;
  if (embedded) server.emplace(loop, embedded->command(), Child::Handlers{.exited = [](int) {}});
  RunClient client(loop, folder_);
  if (embedded) client.run(embedded->await_database(loop));
  client.run(task(client), kConnectLimit);
}

}  // namespace bsp::deploy
