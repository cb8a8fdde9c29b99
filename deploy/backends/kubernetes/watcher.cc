#include "deploy/backends/kubernetes/watcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "deploy/backends/kubernetes/kubectl_stream.h"
#include "deploy/backends/kubernetes/manifest.h"
#include "deploy/backends/kubernetes/start_problems.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;

constexpr Duration kOutOfSightLimit = 2min;
// For the steward's last lines, once its Job has ended.
constexpr Duration kDrainLimit = 10s;
constexpr Duration kSettleDelay = 200ms;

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
    std::string trouble;
  };

  KubectlStream watch(Kubectl::Words what, void (Watcher::*take)(const Json&, bool),
                      std::function<bool(const ToolResult&)> exited) {
    what.insert(what.begin(), "get");
    what.insert(what.end(), {"--watch", "--output-watch-events", "-o", "jsonpath={@}{\"\\n\"}"});
    const auto on_line = [this, take](std::string_view line) {
      const Json change = Json::parse(line, nullptr, /*allow_exceptions=*/false);
      if (!change.contains("/object/metadata/uid"_json_pointer)) return;
      (this->*take)(change["object"], change.value("type", "") == "DELETED");
      if (!std::exchange(is_unsettled_, true)) settle_->start(kSettleDelay);
    };
    return {loop_, kubectl_.command(what), {on_line, std::move(exited)}};
  }

  void on_job(const Json& job, bool is_deleted) {
    unseen_since_.reset();
    const Json& metadata = job.at("metadata");
    if (is_deleted || metadata.value("labels", Json::object()).value(kSubmissionLabel, "") != id_)
      return end_after_logs(removed());
    objects_.see_stewards_job(job);
    if (state_of_job(job) != SubmissionStatus::State::kRunning) end_after_logs("");
  }

  bool on_job_watch_exit(const ToolResult& result) {
    if (result.errors.find("(NotFound)") != std::string::npos) {
      end_after_logs(removed());
      return false;
    }
    if (!unseen_since_) unseen_since_ = loop_.now();
    if (loop_.now() - *unseen_since_ < kOutOfSightLimit) return true;
    end("the job is out of sight, and may be running: kubectl: " + error_line(result));
    return false;
  }

  void on_pod(const Json& pod, bool is_deleted) {
    objects_.see_pod(pod, is_deleted);
    if (role_of(pod) != kSteward) return;
    const std::string name = pod.at("metadata").at("name");
    for (const Json& container :
         pod.value("/status/containerStatuses"_json_pointer, Json::array())) {
      const Json state = container.value("state", Json::object());
      if (container.value("name", "") != kContainer || state.contains("waiting")) continue;
      if (state.contains("terminated")) stewards_end_ = describe_end(state["terminated"]);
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
      log.trouble.clear();
      if (!has_ended_) handlers_.line(line);
    };
    const auto exited = [this, &log](const ToolResult& result) {
      log.trouble = result.ok ? "" : error_line(result);
      log.is_read = log.is_read || (log.has_ended && result.ok);
      settle_->start({});
      return !log.is_read;
    };
    log.stream.emplace(loop_, kubectl_.command({"logs", "--follow", "-c", kContainer, pod}),
                       KubectlStream::Handlers{on_line, exited});
  }

  void on_event(const Json& event, bool is_deleted) {
    if (!is_deleted) objects_.see_event(event);
  }

  void settle() {
    is_unsettled_ = false;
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
      if (!log.trouble.empty() && !log.is_read)
        add_unseen("cannot read the steward's log: " + log.trouble);
    }
    if (!pod_trouble_.empty()) add_unseen("cannot watch the job's pods: " + pod_trouble_);
    return found;
  }

  std::string removed() const {
    return fmt::format("the Job {} has been removed", job_name(job_, id_, kSteward));
  }

  void end_after_logs(const std::string& cause) {
    if (ending_) return;
    ending_ = cause;
    drain_->start(kDrainLimit);
    settle_->start(kSettleDelay);
  }

  void end(const std::string& cause) {
    if (std::exchange(has_ended_, true)) return;
    handlers_.ended(!cause.empty()
                        ? cause
                        : fmt::format("the steward has ended with no verdict ({})", stewards_end_));
  }

  io::UvLoop& loop_;
  const Kubectl kubectl_;
  const std::string job_;
  const std::string id_;
  const Scheduler::Handlers handlers_;

  SubmissionObjects objects_{job_, id_};
  std::string stewards_end_ = "its pod is gone";
  std::map<std::string, Log> logs_;  // By pod.
  std::string pod_trouble_;
  std::optional<Time> unseen_since_;
  std::optional<std::string> ending_;
  bool has_ended_ = false;
  bool is_unsettled_ = false;

  std::unique_ptr<io::Timer> settle_ = loop_.timer([this] { settle(); });
  std::unique_ptr<io::Timer> drain_ = loop_.timer([this] { end(ending_.value_or("")); });
  KubectlStream job_stream_ =
      watch({"job", job_name(job_, id_, kSteward)}, &Watcher::on_job,
            [this](const ToolResult& result) { return on_job_watch_exit(result); });
  KubectlStream pod_stream_ = watch({"pods", "-l", fmt::format("{}={}", kSubmissionLabel, id_)},
                                    &Watcher::on_pod, [this](const ToolResult& result) {
                                      // The next watch lists them all again.
                                      objects_.forget_pods();
                                      const bool is_forbidden =
                                          result.errors.find("(Forbidden)") != std::string::npos;
                                      pod_trouble_ = is_forbidden ? error_line(result) : "";
                                      if (is_forbidden) settle_->start({});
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
