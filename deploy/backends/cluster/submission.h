// From a user's request to what a scheduler is given.
#pragma once

#include <string>

#include "deploy/backends/cluster/submission_record.h"
#include "deploy/job/job_request.h"

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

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
