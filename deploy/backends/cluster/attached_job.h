#pragma once

#include <optional>
#include <string>

#include "deploy/backends/cluster/steward_client.h"
#include "deploy/job/launch_context.h"

namespace bsp::deploy {

// A launcher's time with one running submission: it shows the events, takes requests to stop, and
// clears up after the end.
class AttachedJob {
 public:
  enum class As { kSubmitter, kObserver };

  // `library` is sent if the steward asks for it.
  AttachedJob(As role, LaunchContext& context, Scheduler& scheduler, const SubmissionRecord& record,
              const std::string& library);

  Outcome see_through();

  // After that: the job was done before this submission, which has had nothing to run.
  bool has_found_it_done() const { return is_done() && !steward_.is_admitted(); }
  // And for a visitor: it is done, but perhaps with input that has changed since.
  bool has_come_too_late() const { return is_done() && !steward_.answer(input_check_); }

 private:
  Outcome as_submitter();
  Outcome as_observer();
  Outcome withdraw(const Outcome& why);
  Outcome conclude();
  Outcome lost();

  bool is_done() const;
  bool may_detach() const;
  StewardClient::Options subscription(const std::string& library);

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
