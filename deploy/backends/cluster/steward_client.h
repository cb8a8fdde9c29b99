#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "coordinator/events/event.h"
#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/cluster/submission.h"
#include "deploy/job/job_request.h"

namespace bsp::deploy {

// A command's view of one submission, from outside the cluster. It reads the journal only during
// await().
class StewardClient {
 public:
  struct Options {
    // How long a problem may keep the job from starting.
    Duration start_timeout = 20s;
    // Sent if the steward asks for it.
    std::string library;
    // Both are optional. The first gets each event of the journal once.
    std::function<void(const coord::Event& event, std::string_view line)> on_event;
    std::function<void(const std::string&)> notice;
  };

  StewardClient(Scheduler& scheduler, const SubmissionRecord& record, Options options);

  io::UvLoop& loop() { return loop_; }
  // Makes a running await() check its condition again.
  void wake() { loop_.stop(); }
  // Until that holds, or there is an outcome, or the steward has ended or has not started in time.
  // Returns whether it holds.
  bool await(const std::function<bool()>& condition, std::optional<Duration> limit = std::nullopt);
  // Until the cluster too knows that the steward has ended, but not for long.
  void await_end();

  // Posts it, and again until it is answered. Returns the name to ask for the answer by.
  std::string send(const StewardRequest& request);
  std::optional<Outcome> answer(const std::string& request) const;
  // Why await() has returned false with no outcome.
  Outcome why_no_answer() const;

  bool is_admitted() const { return is_admitted_; }
  const std::optional<Outcome>& outcome() const { return outcome_; }
  // With the outcome: ZooKeeper still holds something of the job.
  bool has_state() const { return has_state_; }
  // The problem that has kept the job from starting for the whole timeout.
  const std::optional<StartProblem>& timed_out_problem() const { return timed_out_problem_; }
  // And as far as this client has seen, no steward has begun to admit the job.
  bool has_timed_out_before_planning() const {
    return timed_out_problem_ && !timed_out_problem_->may_have_run && !has_begun_;
  }
  bool has_seen_all() const { return subscription_->has_all_lines(); }
  // Lets await() go on, and from now on start problems are only shown.
  void ignore_start_problems();

 private:
  void on_line(std::string_view line);
  void on_event(const coord::Event& event);
  void review_start_problems();
  void post_all();
  void run_until(const std::function<bool()>& condition, std::optional<Duration> limit);

  Scheduler& scheduler_;
  const std::string job_;
  const std::string id_;
  Options options_;
  io::UvLoop loop_;

  std::map<std::string, uint64_t> lines_read_;  // By steward.
  std::string last_other_line_;
  bool has_begun_ = false;
  bool is_admitted_ = false;
  std::set<std::string> started_;  // Roles.
  std::optional<Outcome> outcome_;
  bool has_state_ = true;
  std::optional<std::string> ended_;

  std::vector<StartProblem> start_problems_;
  std::string steward_waits_for_;
  std::set<std::string> reported_roles_;  // Roles whose problem has been shown.
  std::optional<StartProblem> blocking_;
  std::optional<StartProblem> timed_out_problem_;
  bool enforces_start_timeout_ = true;
  std::unique_ptr<io::Timer> start_timer_;

  std::string wanted_file_;
  std::map<std::string, std::string> unanswered_;
  std::map<std::string, Outcome> answers_;
  std::string posting_error_;
  std::unique_ptr<io::Timer> next_post_;

  std::unique_ptr<Scheduler::Subscription> subscription_;
};

}  // namespace bsp::deploy
