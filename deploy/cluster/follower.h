#pragma once

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>

#include "deploy/cluster/order.h"
#include "deploy/cluster/record.h"

namespace bsp::deploy {

// A command's view of one submission, from outside the cluster. It learns only while it waits.
class Follower {
 public:
  struct Options {
    // How long an obstacle may keep the job from starting.
    Duration patience = 20s;
    // Sent if the steward asks for it.
    std::string library;
    // Both are optional. The first gets each event of the journal once.
    std::function<void(const nlohmann::json& event, std::string_view line)> heard;
    std::function<void(const std::string&)> say;
  };

  Follower(Scheduler& scheduler, const Record& record, Options options);

  io::UvLoop& loop() { return loop_; }
  // Has the present wait look at its condition again.
  void wake() { loop_.stop(); }
  // Until that holds, or there is a outcome, or the steward has ended or is stuck. Returns whether
  // it holds.
  bool await(const std::function<bool()>& condition, std::optional<Duration> limit = std::nullopt);
  // Until the cluster too knows that the steward has ended, but not for long.
  void await_end();

  // Posts it, and again until it is answered. Returns the name to ask for the answer by.
  std::string send(const Order& order);
  std::optional<Outcome> answer(const std::string& order) const;
  // For a wait that has come to nothing.
  Outcome why_silent() const;

  bool is_admitted() const { return is_admitted_; }
  const std::optional<Outcome>& outcome() const { return outcome_; }
  // With the outcome: ZooKeeper still holds something of the job.
  bool has_state() const { return has_state_; }
  const std::optional<Obstacle>& stuck() const { return stuck_; }
  // And as far as this follower has seen, no steward has begun to admit the job.
  bool is_stuck_at_the_start() const { return stuck_ && !stuck_->may_have_run && !has_begun_; }
  bool has_seen_all() const { return following_->has_all_lines(); }
  // Lets await() go on, and from now on obstacles are only shown.
  void stop_minding_obstacles();

 private:
  void on_line(std::string_view line);
  void on_event(const nlohmann::json& event);
  void weigh_obstacles();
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

  std::vector<Obstacle> obstacles_;
  std::string stewards_wait_;
  std::set<std::string> hindered_;  // Roles whose obstacle has been shown.
  std::optional<Obstacle> blocking_;
  std::optional<Obstacle> stuck_;
  bool minds_obstacles_ = true;
  std::unique_ptr<io::Timer> impatience_;

  std::string wanted_file_;
  std::map<std::string, std::string> unanswered_;
  std::map<std::string, Outcome> answers_;
  std::string posting_error_;
  std::unique_ptr<io::Timer> next_post_;

  std::unique_ptr<Scheduler::Following> following_;
};

}  // namespace bsp::deploy
