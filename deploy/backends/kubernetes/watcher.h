#pragma once

#include <nlohmann/json_fwd.hpp>

#include "deploy/backends/cluster/scheduler.h"
#include "deploy/backends/kubernetes/kubectl.h"

namespace bsp::deploy {

SubmissionStatus::State state_of_job(const nlohmann::json& job);

// Watches the steward's Job, the submission's pods and their events, and reads the log of every pod
// that the steward has had. All of it comes through the API server.
std::unique_ptr<Scheduler::Subscription> watch_submission(io::UvLoop& loop, const Kubectl& kubectl,
                                                          const std::string& job,
                                                          const std::string& id,
                                                          Scheduler::Handlers handlers);

}  // namespace bsp::deploy
