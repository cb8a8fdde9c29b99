#include "deploy/backends/yarn/watcher.h"

#include <fmt/core.h>

#include <set>
#include <sstream>

#include "coordinator/events/event.h"
#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/yarn/client.h"
#include "deploy/backends/yarn/yarnfile.h"

namespace bsp::deploy::yarn {
namespace {

constexpr Duration kReadInterval = 500ms;
// Between listings of YARN's applications, each of which costs a JVM's start.
constexpr Duration kListWhileEnding = 2s;
constexpr Duration kListWhileStarting = 10s;
constexpr Duration kListWhileRunning = 20s;
// For a running application to get containers, and for the nodes to fetch the tarball.
constexpr Duration kTimeToPlace = 30s;

class Watcher final : public Scheduler::Subscription {
 public:
  Watcher(io::UvLoop& loop, const HdfsFolder& folder, const std::string& job, std::string id,
          Scheduler::Handlers handlers)
      : loop_(loop),
        folder_(folder),
        id_(std::move(id)),
        service_(service_name(job, id_)),
        handlers_(std::move(handlers)),
        journal_(folder.mailbox(id_)) {
    next_read_->start({});
    next_listing_->start(kListWhileStarting);
  }

  bool has_all_lines() const override { return has_read_; }

 private:
  void read() {
    next_read_->start(kReadInterval);
    std::istringstream lines;
    try {
      lines.str(journal_.fresh());
      read_at_ = loop_.now();
      has_read_ = true;
    } catch (const Error& error) {
      read_failure_ = error.what();
    }
    for (std::string line; std::getline(lines, line);) {
      if (!std::exchange(has_started_, true)) handlers_.start_problems({});
      const coord::Event event = coord::Event::parse(line).value_or(event::Unknown{});
      if (const auto* started = event.as<event::Started>();
          started != nullptr && started->role != kSteward)
        joined_.insert(started->role);
      if (event.is<event::Committed>()) joined_.insert({kMaster, kWorker});
      if (const auto* finished = event.as<event::Finished>(); finished != nullptr && !is_ending_) {
        is_ending_ = true;
        is_to_be_killed_ = is_by_user(finished->status);
        if (!listing_) next_listing_->start(kListWhileEnding);
      }
      handlers_.line(line);
    }
  }

  void list() {
    listing_.emplace(loop_, list_command(), "", kCallLimit,
                     Tool::Handlers{[this](const ToolResult& result) { on_listing(result); }});
  }

  void on_listing(const ToolResult& result) {
    listing_.reset();
    next_listing_->start(is_ending_    ? kListWhileEnding
                         : is_placed() ? kListWhileRunning
                                       : kListWhileStarting);
    if (result.ok) answered_at_ = loop_.now();
    if (loop_.now() - read_at_ > kCallLimit) return end(read_failure_);
    if (loop_.now() - answered_at_ > 2 * kCallLimit)
      return end("YARN does not answer: " + error_line(result));
    if (!result.ok) return;

    const Applications all = parse_list(result.output);
    const auto found = all.find(service_);
    if (found == all.end()) {
      if (!is_being_submitted()) end(fmt::format("YARN knows no service {}", service_));
    } else if (found->second.has_ended()) {
      end(describe_end(found->second));
    } else if (is_to_be_killed_) {
      kill_application(found->second.id);
      end(found->second.id + " was killed");
    } else if (!is_placed() && !is_ending_) {
      handlers_.start_problems(start_problems(found->second));
    }
  }

  std::vector<StartProblem> start_problems(const Application& application) {
    if (application.is_waiting()) {
      const std::string why = has_started_ ? "" : diagnostics(application.id);
      // Then it has its place, and only a JVM is still to start.
      if (why.empty() ||
          mentions(why, {"AM container is launched", "assigned a container for AM"})) {
        return {};
      }
      return {{kSteward, Status::kUnavailable,
               fmt::format("{} waits in queue {}: {}", application.id, application.queue, why)}};
    }
    if (!running_since_) running_since_ = loop_.now();
    if (loop_.now() - *running_since_ < kTimeToPlace) return {};

    const std::string advice = "see `yarn logs -applicationId " + application.id + "`";
    const auto roles = idle_components(service_);
    std::vector<StartProblem> found;
    for (const std::string& role : roles.value_or(std::vector<std::string>())) {
      if (role != kSteward && role != kMaster && role != kWorker) continue;
      found.push_back(
          {role, Status::kUnavailable,
           fmt::format("YARN runs no {}: queue {} has no room for it, or it cannot start; {}", role,
                       application.queue, advice)});
    }
    if (found.empty() && !has_started_)
      found.push_back({kSteward, Status::kUnavailable, "the steward has said nothing; " + advice});
    return found;
  }

  // A container that runs proves little: its process may yet fail to join the job.
  bool is_placed() const { return joined_.size() == 2; }

  bool is_being_submitted() const {
    try {
      const auto claim = folder_.claim();
      return claim && claim->id == id_ && claim->is_recent();
    } catch (const Error&) {
      return true;
    }
  }

  std::string describe_end(const Application& application) const {
    const std::string why = is_ending_ ? "" : diagnostics(application.id);
    return fmt::format("{} has ended as {}{}{}", application.id, application.final_state,
                       why.empty() ? "" : ": ", why);
  }

  void end(std::string cause) {
    read();
    next_read_.reset();
    next_listing_.reset();
    handlers_.ended(std::move(cause));
  }

  io::UvLoop& loop_;
  HdfsFolder folder_;
  std::string id_;
  std::string service_;
  Scheduler::Handlers handlers_;
  JournalReader journal_;
  std::unique_ptr<io::Timer> next_read_ = loop_.timer([this] { read(); });
  std::unique_ptr<io::Timer> next_listing_ = loop_.timer([this] { list(); });
  std::optional<Tool> listing_;
  std::string read_failure_;
  Time read_at_ = loop_.now();
  Time answered_at_ = loop_.now();
  std::optional<Time> running_since_;
  std::set<std::string> joined_;  // Of the roles master and worker.
  bool has_read_ = false;
  bool has_started_ = false;  // The steward has been heard.
  bool is_ending_ = false;
  bool is_to_be_killed_ = false;
};

}  // namespace

bool is_by_user(Status outcome) {
  return outcome == Status::kCancelled || outcome == Status::kInterrupted;
}

std::unique_ptr<Scheduler::Subscription> follow_service(io::UvLoop& loop, const HdfsFolder& folder,
                                                        const std::string& job,
                                                        const std::string& id,
                                                        Scheduler::Handlers handlers) {
  return std::make_unique<Watcher>(loop, folder, job, id, std::move(handlers));
}

}  // namespace bsp::deploy::yarn
