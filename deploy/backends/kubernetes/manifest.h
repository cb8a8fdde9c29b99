// The objects that Kubernetes is given for a submission, and the options that shape them.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "deploy/backends/cluster/scheduler.h"

namespace bsp::deploy {

inline constexpr char kJobLabel[] = "bsp-run/job";
inline constexpr char kSubmissionLabel[] = "bsp-run/submission";
inline constexpr char kRoleLabel[] = "bsp-run/role";
inline constexpr char kRecordAnnotation[] = "bsp-run/record";
inline constexpr char kContainer[] = "bsp-run";
inline constexpr char kMailboxPath[] = "/run/bsp/mailbox";

// The job's name as Kubernetes can take it. No two jobs have the same.
std::string job_label(const std::string& job);
std::string secret_name(const std::string& job);
// The steward's is the same in every submission, so that only one can exist.
std::string job_name(const std::string& job, const std::string& id, const std::string& role);

nlohmann::json job_manifest(const Submission& submission, const Group& group,
                            const BackendSettings& settings);
// What makes a Job of masters or workers run that many.
nlohmann::json size_of_job(uint32_t count);

std::vector<Backend::Option> kubernetes_options();

// The last value of that option, or else empty.
std::string value_of(const BackendSettings& settings, const std::string& name);

// Adds what the user has asked for to a pod's spec and its container. Throws Error for a bad value.
void apply_pod_options(const BackendSettings& settings, nlohmann::json& pod,
                       nlohmann::json& container);

}  // namespace bsp::deploy
