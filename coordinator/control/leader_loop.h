#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "coordinator/control/membership.h"
#include "coordinator/protocol/leader/leader.h"

namespace bsp::coord {

using MasterAppFactory = std::function<std::unique_ptr<MasterApp>(const JobSpec&)>;

// What the Leader has asked its term to do.
struct LeaderRequests {
  std::deque<CommitData> commits;
  std::optional<Step> damaged_step;
  std::optional<proto::Ending> ending;
  std::optional<proto::Progress> last_step;
  std::optional<Failure> failure;
};

// A master's data loop: it feeds the Leader its events and carries out its actions.
// The public methods are for the control loop, and take effect in order.
class LeaderLoop final : private LeaderActions {
 public:
  // Applies a change to the LeaderTerm's requests, on the control loop.
  using Requester = std::function<void(std::function<void(LeaderRequests&)> change)>;

  // Before the loops run.
  LeaderLoop(Env& env, MasterAppFactory make_app);

  const proto::Address& address() const { return address_; }
  // Loads the app, so that a standby is ready to take over.
  void prepare(const JobSpec& job_spec);
  void begin_term(Epoch epoch, NewestCommits recovered, const Requester& request);
  void end_term();
  void drop(WorkerId worker, WorkerLoss loss);
  // Runs the app's completion hook. `done` is called on the data loop.
  void complete(proto::Ending ending, std::function<void(std::optional<Error>)> done);
  void post(std::function<void(Leader&)> event);

 private:
  void accept(std::unique_ptr<io::Link> link);
  void on_join(uint64_t arrival, const proto::Message& message);
  void hang_up(WorkerId worker, const WorkerLoss& loss);

  Time now() override { return env_.data.loop.now(); }
  void send(WorkerId to, const proto::Message& message, const io::Payload& payload) override;
  void wake_by(Time time) override { alarm_.fire_by(time); }
  void emit(const Event& event) override { env_.events.emit(event); }
  void commit(CommitData data) override {
    request_([data = std::move(data)](LeaderRequests& all) { all.commits.push_back(data); });
  }
  void discard(Step step) override {
    request_([step](LeaderRequests& all) { all.damaged_step = step; });
  }
  void publish(proto::Ending ending, std::optional<proto::Progress> last_step) override {
    request_([=](LeaderRequests& all) {
      std::tie(all.ending, all.last_step) = std::tie(ending, last_step);
    });
  }
  void fail(const Failure& failure) override {
    request_([failure](LeaderRequests& all) { all.failure = failure; });
  }

  Env& env_;
  MasterAppFactory make_app_;
  proto::Address address_;
  proto::Spec spec_;
  std::unique_ptr<MasterApp> app_;

  Epoch epoch_;
  Requester request_;
  std::optional<Leader> leader_;
  std::map<uint64_t, std::unique_ptr<io::Link>> links_before_join_;
  uint64_t arrivals_ = 0;
  std::map<WorkerId, std::unique_ptr<io::Link>> links_;
  std::set<WorkerId> dropped_;  // Their heartbeats are not watched, so they cannot rejoin.
  io::Alarm alarm_;
};

}  // namespace bsp::coord
