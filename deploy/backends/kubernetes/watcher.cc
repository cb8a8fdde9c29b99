#include "deploy/backends/kubernetes/watcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "deploy/backends/kubernetes/manifest.h"
#include "deploy/job/line_buffer.h"
#include "runtime/process/process.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;

constexpr Duration kUnreachableLimit = 2min;
// For the steward's last lines, once its Job has ended.
constexpr Duration kDrainLimit = 10s;
constexpr Duration kReportDelay = 200ms;
// A Job waits 10 s before it replaces a pod, and its times are whole seconds.
constexpr int kSecondsToFirstPod = 8;

std::string role_of(const Json& pod) {
  return pod.at("metadata").at("labels").value(kRoleLabel, "");
}

// Of a container's state `terminated`.
std::string describe_end(const Json& end) {
  const std::string reason = end.value("reason", "");
  return fmt::format("{}, exit status {}{}", reason, end.value("exitCode", 0),
                     reason == "StartError" ? ": " + end.value("message", "") : "");
}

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
  const bool may_pass = mentions(message, {"exceeded quota"});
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

// What Kubernetes has said of one submission's objects, and from that, why its pods do not run.
class SubmissionObjects {
 public:
  SubmissionObjects(std::string job, std::string id) : job_(std::move(job)), id_(std::move(id)) {}

  void on_steward_job(const Json& job) { steward_job_ = job.at("metadata"); }

  void on_pod(const Json& pod, bool is_deleted) {
    const std::string uid = pod.at("metadata").at("uid");
    if (is_deleted) {
      pods_.erase(uid);
      events_.erase(uid);
    } else {
      pods_[uid] = pod;
    }
  }

  void on_event(const Json& event) {
    const Json subject = event.value("involvedObject", Json::object());
    const std::string name = subject.value("name", "");
    if (!name.starts_with("bsp-" + job_label(job_))) return;
    const bool has_id = subject.value("kind", "") == "Job" && name.ends_with(id_);
    const std::string version = event.at("metadata").value("resourceVersion", "");
    events_[has_id ? name : subject.value("uid", "")][{version.size(), version}] = event;
  }

  void forget_pods() { pods_.clear(); }

  std::vector<StartProblem> start_problems() const {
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
    for (StartProblem& problem : found)
      problem.affects_all = !starting_roles.contains(problem.role);
    return found;
  }

  // The steward's first pod is still there, or it has never had one.
  bool shows_first_steward() const {
    const auto start = time_in(steward_job_, "creationTimestamp");
    const auto is_early = [&](const Json& object, const char* field) {
      const auto time = time_in(object, field);
      return start && time && *time - *start <= kSecondsToFirstPod;
    };
    for (const auto& [uid, pod] : pods_) {
      if (role_of(pod) == kSteward && is_early(pod.at("metadata"), "creationTimestamp"))
        return true;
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

 private:
  // By their order in time.
  using Events = std::map<std::pair<size_t, std::string>, Json>;

  Json newest_event(const std::string& subject) const {
    const auto found = events_.find(subject);
    return found == events_.end() ? Json() : found->second.rbegin()->second;
  }

  std::string job_;
  std::string id_;
  Json steward_job_ = Json::object();     // Its metadata.
  std::map<std::string, Json> pods_;      // By uid.
  std::map<std::string, Events> events_;  // By uid, or by the name of a Job that has the id in it.
};

// The lines of a kubectl that is started again whenever it ends, as the server ends every watch.
class KubectlStream {
 public:
  struct Handlers {
    std::function<void(std::string_view line)> line;
    std::function<bool(const ToolResult&)> exited;  // False if that was all.
  };

  KubectlStream(io::UvLoop& loop, Kubectl::Words command, Handlers handlers)
      : loop_(loop),
        command_(std::move(command)),
        handlers_(std::move(handlers)),
        restart_(loop.timer([this] { start(); })) {
    restart_->start({});
  }

 private:
  static constexpr Duration kRetryDelay = 1s;
  static constexpr Duration kLongestRetryDelay = 16s;

  void start() {
    lines_ = {};
    const auto output = [this](std::string_view bytes) { lines_.add(bytes, handlers_.line); };
    const auto exited = [this](const ToolResult& result) {
      delay_ = result.ok ? kRetryDelay : std::min(2 * delay_, kLongestRetryDelay);
      if (handlers_.exited(result)) restart_->start(delay_);
    };
    try {
      tool_.emplace(loop_, command_, "", /*limit=*/std::nullopt, Tool::Handlers{exited, output});
    } catch (const Error& error) {
      exited({.errors = error.what()});
    }
  }

  io::UvLoop& loop_;
  Kubectl::Words command_;
  Handlers handlers_;
  LineBuffer lines_;
  Duration delay_ = kRetryDelay / 2;
  std::optional<Tool> tool_;
  std::unique_ptr<io::Timer> restart_;
};

class Watcher final : public Scheduler::Subscription {
 public:
  Watcher(io::UvLoop& loop, Kubectl kubectl, std::string job, std::string id,
          Scheduler::Handlers handlers)
      : loop_(loop),
        kubectl_(std::move(kubectl)),
        job_(std::move(job)),
        id_(std::move(id)),
        handlers_(std::move(handlers)) {}

  bool has_all_lines() const override { return objects_.shows_first_steward(); }

 private:
  struct Log {
    std::optional<KubectlStream> stream;
    bool has_ended = false;  // Its container has.
    bool is_read = false;
    std::string error;
  };

  KubectlStream watch(Kubectl::Words what, void (Watcher::*take)(const Json&, bool),
                      std::function<bool(const ToolResult&)> exited) {
    what.insert(what.begin(), "get");
    what.insert(what.end(), {"--watch", "--output-watch-events", "-o", "jsonpath={@}{\"\\n\"}"});
    const auto on_line = [this, take](std::string_view line) {
      const Json change = Json::parse(line, nullptr, /*allow_exceptions=*/false);
      if (!change.contains("/object/metadata/uid"_json_pointer)) return;
      (this->*take)(change["object"], change.value("type", "") == "DELETED");
      if (!std::exchange(has_changes_, true)) report_->start(kReportDelay);
    };
    return {loop_, kubectl_.command(what), {on_line, std::move(exited)}};
  }

  void on_job(const Json& job, bool is_deleted) {
    unreachable_since_.reset();
    const Json& metadata = job.at("metadata");
    if (is_deleted || metadata.value("labels", Json::object()).value(kSubmissionLabel, "") != id_)
      return end_after_logs(removed());
    objects_.on_steward_job(job);
    if (state_of_job(job) != SubmissionStatus::State::kRunning) end_after_logs("");
  }

  bool on_job_watch_exit(const ToolResult& result) {
    if (mentions(result.errors, {"(NotFound)"})) {
      end_after_logs(removed());
      return false;
    }
    if (!unreachable_since_) unreachable_since_ = loop_.now();
    if (loop_.now() - *unreachable_since_ < kUnreachableLimit) return true;
    end("the job is out of sight, and may be running: kubectl: " + error_line(result));
    return false;
  }

  void on_pod(const Json& pod, bool is_deleted) {
    objects_.on_pod(pod, is_deleted);
    if (role_of(pod) != kSteward) return;
    const std::string name = pod.at("metadata").at("name");
    for (const Json& container :
         pod.value("/status/containerStatuses"_json_pointer, Json::array())) {
      const Json state = container.value("state", Json::object());
      if (container.value("name", "") != kContainer || state.contains("waiting")) continue;
      if (state.contains("terminated")) steward_exit_ = describe_end(state["terminated"]);
      read_log(name, state.contains("terminated"));
    }
    if (is_deleted && logs_.contains(name)) logs_[name].is_read = true;
  }

  // A stream may be cut at any time, so only one that began after the container's end is whole.
  void read_log(const std::string& pod, bool has_ended) {
    Log& log = logs_[pod];
    if (log.stream && (log.has_ended || !has_ended)) return;
    log.has_ended = has_ended;
    const auto on_line = [this, &log](std::string_view line) {
      log.error.clear();
      if (!has_ended_) handlers_.line(line);
    };
    const auto exited = [this, &log](const ToolResult& result) {
      log.error = result.ok ? "" : error_line(result);
      log.is_read = log.is_read || (log.has_ended && result.ok);
      report_->start({});
      return !log.is_read;
    };
    log.stream.emplace(loop_, kubectl_.command({"logs", "--follow", "-c", kContainer, pod}),
                       KubectlStream::Handlers{on_line, exited});
  }

  void on_event(const Json& event, bool is_deleted) {
    if (!is_deleted) objects_.on_event(event);
  }

  void report() {
    has_changes_ = false;
    const bool is_all_read =
        std::ranges::all_of(logs_, [](const auto& log) { return log.second.is_read; });
    if (ending_ && is_all_read && (!logs_.empty() || !ending_->empty())) return end(*ending_);
    if (!has_ended_) handlers_.start_problems(start_problems());
  }

  std::vector<StartProblem> start_problems() {
    std::vector<StartProblem> found = objects_.start_problems();
    const auto add_unseen = [&](const std::string& cause) {
      found.push_back({.role = kSteward, .cause = cause, .may_have_run = true});
    };
    for (const auto& [pod, log] : logs_) {
      if (!log.error.empty() && !log.is_read)
        add_unseen("cannot read the steward's log: " + log.error);
    }
    if (!pod_watch_error_.empty()) add_unseen("cannot watch the job's pods: " + pod_watch_error_);
    return found;
  }

  std::string removed() const {
    return fmt::format("the Job {} has been removed", job_name(job_, id_, kSteward));
  }

  void end_after_logs(const std::string& cause) {
    if (ending_) return;
    ending_ = cause;
    drain_->start(kDrainLimit);
    report_->start(kReportDelay);
  }

  void end(const std::string& cause) {
    if (std::exchange(has_ended_, true)) return;
    handlers_.ended(!cause.empty()
                        ? cause
                        : fmt::format("the steward has ended with no verdict ({})", steward_exit_));
  }

  io::UvLoop& loop_;
  const Kubectl kubectl_;
  const std::string job_;
  const std::string id_;
  const Scheduler::Handlers handlers_;

  SubmissionObjects objects_{job_, id_};
  std::string steward_exit_ = "its pod is gone";
  std::map<std::string, Log> logs_;  // By pod.
  std::string pod_watch_error_;
  std::optional<Time> unreachable_since_;
  std::optional<std::string> ending_;
  bool has_ended_ = false;
  bool has_changes_ = false;

  std::unique_ptr<io::Timer> report_ = loop_.timer([this] { report(); });
  std::unique_ptr<io::Timer> drain_ = loop_.timer([this] { end(ending_.value_or("")); });
  KubectlStream job_stream_ =
      watch({"job", job_name(job_, id_, kSteward)}, &Watcher::on_job,
            [this](const ToolResult& result) { return on_job_watch_exit(result); });
  KubectlStream pod_stream_ = watch({"pods", "-l", fmt::format("{}={}", kSubmissionLabel, id_)},
                                    &Watcher::on_pod, [this](const ToolResult& result) {
                                      // The next watch lists them all again.
                                      objects_.forget_pods();
                                      const bool is_forbidden =
                                          mentions(result.errors, {"(Forbidden)"});
                                      pod_watch_error_ = is_forbidden ? error_line(result) : "";
                                      if (is_forbidden) report_->start({});
                                      return true;
                                    });
  // Events only explain, so the job can do without the right to read them.
  KubectlStream event_stream_ =
      watch({"events"}, &Watcher::on_event, [](const ToolResult&) { return true; });
};

}  // namespace

SubmissionStatus::State state_of_job(const Json& job) {
  // The first of each pair comes some seconds before the second.
  for (const Json& condition : job.value("/status/conditions"_json_pointer, Json::array())) {
    const std::string type =
        condition.value("status", "") == "True" ? condition.value("type", "") : "";
    if (type == "SuccessCriteriaMet" || type == "Complete")
      return SubmissionStatus::State::kSucceeded;
    if (type == "FailureTarget" || type == "Failed") return SubmissionStatus::State::kFailed;
  }
  return SubmissionStatus::State::kRunning;
}

std::unique_ptr<Scheduler::Subscription> watch_submission(io::UvLoop& loop, const Kubectl& kubectl,
                                                          const std::string& job,
                                                          const std::string& id,
                                                          Scheduler::Handlers handlers) {
  return std::make_unique<Watcher>(loop, kubectl, job, id, std::move(handlers));
}

}  // namespace bsp::deploy
