#include "deploy/backends/kubernetes/watcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "deploy/backends/kubernetes/manifest.h"
#include "deploy/backends/kubernetes/start_problems.h"
#include "deploy/backends/kubernetes/kubectl.h"
#include "deploy/job/line_buffer.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;

constexpr Duration kUnreachableLimit = 2min;
// For the steward's last lines, once its Job has ended.
constexpr Duration kDrainLimit = 10s;
constexpr Duration kReportDelay = 200ms;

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
