#include "deploy/backends/cluster/attached_job.h"

#include <fmt/core.h>

#include "deploy/backends/cluster/cluster_commands.h"
#include "deploy/job/cleanup.h"

namespace bsp::deploy {
namespace {

// More than the steward gives the leader to commit.
constexpr Duration kStopLimit = 40s;

}  // namespace

AttachedJob::AttachedJob(As role, LaunchContext& context, Scheduler& scheduler,
                         const SubmissionRecord& record, const std::string& library)
    : role_(role),
      context_(context),
      scheduler_(scheduler),
      record_(record),
      steward_(scheduler, record, client_options(library)),
      stops_(context, steward_.loop(), [this](Outcome why) {
        stop_request_ = std::move(why);
        steward_.wake();
      }) {}

Outcome AttachedJob::run() {
  return role_ == As::kSubmitter ? as_submitter() : as_observer();
}

Outcome AttachedJob::as_submitter() {
  steward_.await([this] { return stop_request_ || may_detach(); });
  if (steward_.outcome()) return conclude();
  if (const auto stop_request = std::exchange(stop_request_, std::nullopt))
    return withdraw(*stop_request);
  if (!steward_.timed_out_problem()) return may_detach() ? detached(record_.job) : without_outcome();
  Outcome why = steward_.why_no_answer();
  why.message = fmt::format("the job has not started in {} s (--start-timeout): {}",
                            to_seconds(request_.placement.start_timeout), why.message);
  return withdraw(why);
}

Outcome AttachedJob::as_observer() {
  input_check_ = steward_.send({StewardRequest::kCheckInput});
  const auto check = [this] { return steward_.answer(input_check_).value_or(Outcome()); };
  const auto is_refused = [&] { return check().status == Status::kBadInput; };
  steward_.await([&] { return stop_request_ || is_refused() || may_detach(); });
  if (steward_.outcome()) {
    const Outcome outcome = conclude();
    return is_refused() ? check() : outcome;
  }
  if (is_refused()) return check();
  if (stop_request_) return {stop_request_->status, stop_request_->message + "; the job goes on"};
  if (may_detach()) return detached(record_.job);
  if (!steward_.timed_out_problem()) return without_outcome();
  Outcome outcome = steward_.why_no_answer();
  outcome.message +=
      fmt::format("; the job is left waiting, and `bsp-run cancel {}` ends it", record_.job);
  return outcome;
}

// Ends a submission of this launcher's own, and leaves its job resumable.
Outcome AttachedJob::withdraw(const Outcome& why) {
  const bool has_timed_out = steward_.timed_out_problem().has_value();
  const bool has_no_state = record_.is_first && steward_.has_timed_out_before_planning();
  steward_.ignore_start_problems();
  if (steward_.is_admitted()) {
    steward_.send({StewardRequest::kStop, static_cast<uint32_t>(why.status), why.message});
    steward_.await([this] { return stop_request_.has_value(); }, kStopLimit);
  }
  const auto& outcome = steward_.outcome();
  if (outcome && (!has_timed_out || outcome->status == Status::kDone)) return conclude();
  // Processes that have not started would otherwise wait for ever.
  scheduler_.remove(record_.job, record_.id);
  if (outcome ? !steward_.has_state() : has_no_state) forget_job(scheduler_, record_);
  return has_timed_out ? why : with_resume_advice(why);
}

Outcome AttachedJob::conclude() {
  Outcome outcome = steward_.outcome().value_or(Outcome());
  const bool is_over = outcome.is_final();
  // A command that came at once would otherwise find the job running.
  steward_.await_end();
  try {
    if (is_over) {
      forget_job(scheduler_, record_, outcome);
      forget_old_successes(scheduler_);
      forget_old_jobs(/*ensemble_in_use=*/"", context_.client.warning);
    } else {
      context_.client.notice("the logs stay: " + scheduler_.log_advice(record_.job));
    }
  } catch (const Error& error) {
    context_.client.notice(fmt::format("the job's resources stay: {}", error.what()));
  }
  return !is_over && steward_.is_admitted() ? with_resume_advice(std::move(outcome)) : outcome;
}

Outcome AttachedJob::without_outcome() {
  Outcome outcome = steward_.why_no_answer();
  try {
    // Masters and workers would wait in vain to be admitted.
    const auto status = steward_.is_admitted() ? std::nullopt : scheduler_.find(record_.job);
    if (status && status->state == SubmissionStatus::State::kFailed)
      scheduler_.remove(record_.job, record_.id);
  } catch (const Error& error) {
    context_.client.notice(error.what());
  }
  outcome.message += "; the same command takes the job up again";
  return outcome;
}

bool AttachedJob::is_done() const {
  const auto& outcome = steward_.outcome();
  return outcome && outcome->status == Status::kDone;
}

// Until the job is admitted, its steward may yet ask for the plugin.
bool AttachedJob::may_detach() const { return request_.placement.detach && steward_.is_admitted(); }

StewardClient::Options AttachedJob::client_options(const std::string& library) {
  const auto heard = [this](const coord::Event& event, std::string_view line) {
    const auto* admitted = event.as<event::Admitted>();
    if (admitted != nullptr && admitted->resumes && role_ == As::kSubmitter) {
      context_.client.notice(
          fmt::format("{} job {}", *admitted->resumes ? "resuming" : "starting", record_.job));
    }
    if (!event.is<event::Waiting, event::Wanting, event::Answer>()) context_.publish(event, line);
  };
  return {request_.placement.start_timeout, library, heard, context_.client.notice};
}

Outcome detached(const std::string& job) {
  return {
      Status::kDone,
      fmt::format("Job {} is running. The same command without --detach attaches to it.\n", job)};
}

}  // namespace bsp::deploy
