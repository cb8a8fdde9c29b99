#include "deploy/backends/kubernetes/start_problems.h"

#include <fmt/core.h>

#include <ctime>
#include <set>

#include "deploy/backends/kubernetes/manifest.h"
#include "runtime/process/process.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;

// A Job waits 10 s before it replaces a pod, and its times are whole seconds.
constexpr int kSecondsToFirstPod = 8;

std::optional<StartProblem> problem_of_container(const std::string& role, const Json& container) {
  static const std::set<std::string> kImageFaults{"ErrImagePull", "ImagePullBackOff",
                                                  "ErrImageNeverPull", "InvalidImageName"};
  const std::string reason = container.value("/state/waiting/reason"_json_pointer, "");
  const std::string message = container.value("/state/waiting/message"_json_pointer, "");
  if (kImageFaults.contains(reason)) {
    return StartProblem{role, Status::kBadInput,
                        fmt::format("the cluster cannot get the image {}: {}",
                                    container.value("image", ""), message)};
  }
  if (!reason.ends_with("Error") && reason != "CrashLoopBackOff") return std::nullopt;
  return StartProblem{role, Status::kBadInput,
                      fmt::format("the cluster cannot start a {}'s container: {}", role, message)};
}

bool is_alive(const Json& pod) {
  const std::string phase = pod.value("/status/phase"_json_pointer, "");
  return phase == "Pending" || phase == "Running";
}

// A steward that has ended unasked and before its job, or another process that has said why it
// fails.
std::optional<StartProblem> problem_of_dead_pod(const Json& pod) {
  const std::string role = role_of(pod);
  for (const Json& container : pod.value("/status/containerStatuses"_json_pointer, Json::array())) {
    const Json end = container.value("/state/terminated"_json_pointer, Json::object());
    const int status = end.value("exitCode", 0);
    if (role != kSteward && status == runtime::kExitToBeReplaced) {
      // It is the end of the log.
      std::string log = end.value("message", "");
      log.erase(log.find_last_not_of('\n') + 1);
      return StartProblem{
          role, Status::kFailed,
          fmt::format("a {} has failed: {}", role, log.substr(log.rfind('\n') + 1))};
    }
    if (role != kSteward || status <= runtime::final_exit_status(Status::kUnavailable) ||
        status == static_cast<int>(Status::kUnavailable))
      continue;
    return StartProblem{.role = kSteward,
                        .status = Status::kFailed,
                        .cause = fmt::format("the steward has died ({})", describe_end(end)),
                        .may_have_run = true};
  }
  return std::nullopt;
}

// `event` is the newest about it, or null.
std::optional<StartProblem> problem_of_pod(const Json& pod, const Json& event) {
  const Json status = pod.value("status", Json::object());
  if (status.value("phase", "") != "Pending" || pod.at("metadata").contains("deletionTimestamp"))
    return std::nullopt;
  const std::string role = role_of(pod);
  for (const Json& condition : status.value("conditions", Json::array())) {
    if (condition.value("reason", "") != "Unschedulable") continue;
    const std::string message = condition.value("message", "");
    // What follows is about pushing other pods out.
    return StartProblem{role, Status::kUnavailable,
                        fmt::format("a {}'s pod is unschedulable: {}", role,
                                    message.substr(0, message.find(". ")))};
  }
  for (const char* kind : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : status.value(kind, Json::array())) {
      if (auto problem = problem_of_container(role, container)) return problem;
    }
  }
  if (!event.is_object()) return std::nullopt;
  const std::string reason = event.value("reason", "");
  if (reason != "FailedMount" && reason != "FailedAttachVolume" &&
      reason != "FailedCreatePodSandBox")
    return std::nullopt;
  return StartProblem{
      role, Status::kUnavailable,
      fmt::format("the cluster cannot start a {}'s pod: {}", role, event.value("message", ""))};
}

// Pod Security, a quota or a missing service account refuses the pods, and not the Job.
std::optional<StartProblem> problem_of_job(const std::string& role, const Json& event) {
  if (!event.is_object() || event.value("reason", "") != "FailedCreate") return std::nullopt;
  const std::string message = event.value("message", "");
  const bool may_pass = message.find("exceeded quota") != std::string::npos;
  return StartProblem{role, may_pass ? Status::kUnavailable : Status::kBadInput,
                      fmt::format("the cluster refuses a {}'s pod: {}", role, message)};
}

std::optional<time_t> time_in(const Json& object, const char* field) {
  const Json text = object.value(field, Json());
  tm parts{};
  if (!text.is_string() || strptime(text.get<std::string>().c_str(), "%FT%T", &parts) == nullptr)
    return std::nullopt;
  return timegm(&parts);
}

}  // namespace

std::string role_of(const Json& pod) {
  return pod.at("metadata").at("labels").value(kRoleLabel, "");
}

std::string describe_end(const Json& end) {
  const std::string reason = end.value("reason", "");
  return fmt::format("{}, exit status {}{}", reason, end.value("exitCode", 0),
                     reason == "StartError" ? ": " + end.value("message", "") : "");
}

void SubmissionObjects::on_pod(const Json& pod, bool is_deleted) {
  const std::string uid = pod.at("metadata").at("uid");
  if (is_deleted) {
    pods_.erase(uid);
    events_.erase(uid);
  } else {
    pods_[uid] = pod;
  }
}

void SubmissionObjects::on_event(const Json& event) {
  const Json subject = event.value("involvedObject", Json::object());
  const std::string name = subject.value("name", "");
  if (!name.starts_with("bsp-" + job_label(job_))) return;
  const bool has_id = subject.value("kind", "") == "Job" && name.ends_with(id_);
  const std::string version = event.at("metadata").value("resourceVersion", "");
  events_[has_id ? name : subject.value("uid", "")][{version.size(), version}] = event;
}

Json SubmissionObjects::newest_event(const std::string& subject) const {
  const auto found = events_.find(subject);
  return found == events_.end() ? Json() : found->second.rbegin()->second;
}

std::vector<StartProblem> SubmissionObjects::start_problems() const {
  std::vector<StartProblem> found;
  const auto add = [&](const std::optional<StartProblem>& problem) {
    if (problem) found.push_back(*problem);
    return problem.has_value();
  };
  add(problem_of_job(kSteward, newest_event(steward_job_.value("uid", ""))));
  for (const char* role : {kMaster, kWorker})
    add(problem_of_job(role, newest_event(job_name(job_, id_, role))));
  std::set<std::string> starting_roles;
  for (const auto& [uid, pod] : pods_) {
    if (!add(problem_of_pod(pod, newest_event(uid))) && is_alive(pod))
      starting_roles.insert(role_of(pod));
  }
  for (const auto& [uid, pod] : pods_) {
    if (!starting_roles.contains(role_of(pod))) add(problem_of_dead_pod(pod));
  }
  for (StartProblem& problem : found) problem.affects_all = !starting_roles.contains(problem.role);
  return found;
}

bool SubmissionObjects::shows_first_steward() const {
  const auto start = time_in(steward_job_, "creationTimestamp");
  const auto is_early = [&](const Json& object, const char* field) {
    const auto time = time_in(object, field);
    return start && time && *time - *start <= kSecondsToFirstPod;
  };
  for (const auto& [uid, pod] : pods_) {
    if (role_of(pod) == kSteward && is_early(pod.at("metadata"), "creationTimestamp")) return true;
  }
  const auto events = events_.find(steward_job_.value("uid", ""));
  if (events == events_.end()) return false;
  bool reaches_back = false;  // Events expire.
  for (const auto& [order, event] : events->second) {
    if (event.value("reason", "") != "FailedCreate") return false;
    reaches_back = reaches_back || is_early(event, "firstTimestamp");
  }
  return reaches_back;
}

}  // namespace bsp::deploy
