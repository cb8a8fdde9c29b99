#include "deploy/backends/cluster/cluster_launch.h"

#include <fmt/core.h>

#include <algorithm>

#include "deploy/backends/cluster/attached_job.h"
#include "deploy/backends/cluster/submission.h"
#include "deploy/job/admission.h"
#include "deploy/job/path_checks.h"
#include "deploy/watch/exporters/exporters.h"
#include "io/net/secret.h"

namespace bsp::deploy {
namespace {

constexpr int kMostAttempts = 4;

// Decides between a new submission and one that is there already.
class ClusterLaunch {
 public:
  ClusterLaunch(const JobRequest& request, SubmissionDraft draft, Scheduler& scheduler)
      : request_(request), draft_(std::move(draft)), scheduler_(scheduler) {}

  Outcome run() {
    add_exporters(reporter_, request_, job());
    draft_.record.settings = scheduler_.settings();
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      const auto deployed = scheduler_.find(job());
      const bool is_running = deployed && deployed->state == SubmissionStatus::State::kRunning;
      if (deployed && !is_running) clear_away(*deployed);
      const auto outcome =
          is_running ? attach(SubmissionRecord::parse(deployed->record)) : submit();
      if (outcome) return *outcome;
    }
    return {Status::kUnavailable, fmt::format("other commands keep submitting job {}", job())};
  }

 private:
  const std::string& job() const { return draft_.record.job; }

  std::optional<std::string> difference_from(const SubmissionRecord& old) const {
    const SubmissionRecord& ours = draft_.record;
    if (old.identity != ours.identity) return "another plugin, other options or other input";
    if (old.output != ours.output) return "--output " + old.output;
    if (old.zk != ours.zk) return "--zk " + old.zk;
    return std::nullopt;
  }

  // Only a new steward can tell what the job's state and output mean for this command.
  void clear_away(const SubmissionStatus& ended) {
    const SubmissionRecord old = SubmissionRecord::parse(ended.record);
    if (ended.state == SubmissionStatus::State::kSucceeded && !difference_from(old)) {
      StewardClient steward(scheduler_, old, {});
      steward.await_end();
      earlier_ = steward.outcome();
    }
    scheduler_.remove(job(), old.id);
    if (ended.state == SubmissionStatus::State::kSucceeded && !request_.process.secret_file.empty())
      scheduler_.remove_secret(job());
  }

  // Returns the secret that the job has now.
  std::string settle_secret() {
    const std::string& file = request_.process.secret_file;
    if (!file.empty()) io::Secret::read(file);
    const std::string ours = file.empty() ? io::to_hex(io::random_bytes(io::kKeyBytes))
                                          : io::local_storage().read_all(file).value_or("");
    const std::optional<std::string> earlier = scheduler_.keep_secret(job(), ours);
    draft_.record.is_first = !earlier;
    if (!earlier || earlier == ours || file.empty()) return earlier.value_or(ours);
    refuse(
        "the cluster keeps another secret for job {0}; leave out --secret-file, "
        "or `bsp-run cancel {0}` first",
        job());
  }

  // None if another launcher has been quicker.
  std::optional<Outcome> submit() {
    // What cannot be said in the cluster's language is refused before anything is made.
    scheduler_.render(submission_of(request_, draft_));
    const std::string secret = settle_secret();
    const SubmissionRecord& record = draft_.record;
    try {
      if (!scheduler_.submit(submission_of(request_, draft_))) return std::nullopt;
    } catch (const Error&) {
      if (record.is_first && !scheduler_.find(job())) scheduler_.remove_secret(job());
      throw;
    }
    // A launcher that was clearing up after the last submission may have taken it away.
    scheduler_.keep_secret(job(), secret);
    record.remember();
    reporter_.say(fmt::format("submitted job {} to {}", job(), record.backend));
    if (may_leave_at_once()) return detached(job());

    AttachedJob attached_job = attend(AttachedJob::As::kSubmitter, record);
    const Outcome outcome = attached_job.see_through();
    return earlier_ && attached_job.has_found_it_done() ? finished_already(request_, earlier_)
                                                        : outcome;
  }

  // None if the job is done, but only a new submission can tell whether its input has changed.
  std::optional<Outcome> attach(const SubmissionRecord& record) {
    if (const auto differs = difference_from(record)) refuse_running(job(), *differs);
    if (!request_.process.secret_file.empty()) settle_secret();
    record.remember();
    if (may_leave_at_once()) return detached(job());
    reporter_.say(fmt::format("attaching to job {}, which is running", job()));

    AttachedJob attached_job = attend(AttachedJob::As::kObserver, record);
    Outcome outcome = attached_job.see_through();
    if (!attached_job.has_come_too_late()) return outcome;
    earlier_ = std::move(outcome);
    std::ranges::replace(draft_.arguments, std::string("--fresh=true"),
                         std::string("--fresh=false"));
    return std::nullopt;
  }

  bool may_leave_at_once() const { return request_.cluster.detach && draft_.library.empty(); }

  AttachedJob attend(AttachedJob::As role, const SubmissionRecord& record) {
    // Unless the folder is a local job's too.
    if (const JobFolder folder(job());
        folder.has(JobFolder::kCluster) && !folder.has(runtime::kSpecFile)) {
      FeedWriter::clear(folder);
      reporter_.feed(folder);
    }
    return {role, request_, scheduler_, record, draft_.library, reporter_};
  }

  const JobRequest& request_;
  SubmissionDraft draft_;
  Scheduler& scheduler_;
  Reporter reporter_{request_};
  std::optional<Outcome> earlier_;  // Of this same job, which has succeeded unwatched.
};

}  // namespace

Outcome launch_on_cluster(JobRequest request, const std::string& app, runtime::Plugin& plugin,
                          const BackendKind& backend) {
  const auto scheduler = backend.make(request.cluster.settings);
  if (std::ranges::count(request.cluster.arguments, "--give-up-after") == 0) {
    request.settings.set_give_up_us(
        std::max(request.settings.give_up_us(), scheduler->longest_restart().count()));
  }
  SubmissionDraft draft = draft_submission(request, app, plugin);
  check_paths(request, plugin, draft.record.job, /*input_plan=*/"");
  if (request.cluster.dry_run)
    return {Status::kDone, scheduler->render(submission_of(request, draft))};
  return ClusterLaunch(request, std::move(draft), *scheduler).run();
}

}  // namespace bsp::deploy
