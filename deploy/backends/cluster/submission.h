// From a user's request to what a scheduler is given, and the record that it keeps of that.
#pragma once

#include <optional>
#include <string>

#include "deploy/backends/cluster/scheduler.h"
#include "deploy/job/job_request.h"

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

// What a later command needs to know of a submission. The cluster keeps it, and so does the job's
// folder on the machine that it was made on.
struct SubmissionRecord {
  // Throws Error.
  static SubmissionRecord parse(const std::string& text);
  static std::optional<SubmissionRecord> recall(const std::string& job);
  // The events that a launcher has seen stay, with `end`, for as long as a local job's do.
  static void forget(const std::string& job, const std::optional<Outcome>& end);

  std::string to_text() const;
  void remember() const;

  std::string backend;
  BackendSettings settings;
  std::string job;
  std::string id;
  std::string app;
  std::string output;
  std::string zk;
  std::string identity;  // A digest of all that must be the same for a command to attach.
  double submitted_at = 0;
  // The cluster had no secret for the job before, so no earlier submission has left any state.
  bool is_first = false;
};

// `base`, but with the values of every option that `given` has.
BackendSettings overlaid(BackendSettings base, const BackendSettings& given);

struct SubmissionDraft {
  SubmissionRecord record;             // Without its id and time.
  std::string library;                 // The user's, which must travel; often empty.
  std::vector<std::string> arguments;  // The app and its options, for the steward.
};

SubmissionDraft draft_submission(const JobRequest& request, runtime::Plugin& plugin);

// Both give the record a new id.
Submission submission_of(const JobRequest& request, SubmissionDraft& draft);
Submission cancellation_of(SubmissionRecord& record);

}  // namespace bsp::deploy
