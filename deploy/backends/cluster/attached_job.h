#pragma once

#include <optional>
#include <string>

#include "deploy/backends/cluster/steward_client.h"
#include "deploy/job/launch_context.h"

namespace bsp::deploy {

// A launcher that follows one running submission: it shows the events, takes requests to stop, and
// clears up after the end.
class AttachedJob {
 public:
  enum class As { kSubmitter, kObserver };

  // `library` is sent if the steward asks for it.
  AttachedJob(As role, LaunchContext& context, Scheduler& scheduler, const SubmissionRecord& record,
              const std::string& library);

  Outcome run();

  // After that: the job was done before this submission, which has had nothing to run.
  bool was_done_already() const { return is_done() && !steward_.is_admitted(); }
  // And for an observer: it is done, but perhaps with input that has changed since.
  bool ended_before_input_check() const { return is_done() && !steward_.answer(input_check_); }

 private:
  Outcome as_submitter();
  Outcome as_observer();
  Outcome withdraw(const Outcome& why);
  Outcome conclude();
  Outcome without_outcome();

  bool is_done() const;
  bool may_detach() const;
  StewardClient::Options client_options(const std::string& library);

  const As role_;
  LaunchContext& context_;
  const JobRequest& request_ = context_.request;
  Scheduler& scheduler_;
  const SubmissionRecord& record_;
  StewardClient steward_;
  std::string input_check_;
  std::optional<Outcome> stop_request_;
  LaunchContext::StopListener stops_;
};

// What a command with --detach says.
Outcome detached(const std::string& job);

}  // namespace bsp::deploy
