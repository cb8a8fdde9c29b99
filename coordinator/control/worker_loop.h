#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "coordinator/control/membership.h"
#include "coordinator/protocol/worker/worker.h"

namespace bsp::coord {

using WorkerAppFactory = std::function<std::unique_ptr<WorkerApp>(const JobSpec&)>;

// A worker's data loop: it feeds the Worker its events and carries out its actions.
// The public methods are for the control loop, and take effect in order.
class WorkerLoop final : private WorkerActions {
 public:
  // Before the loops run. A worker listens if other hosts can reach it, or for mail.
  WorkerLoop(Env& env, WorkerAppFactory make_app, uint32_t threads, bool listens);

  // Only the first call counts.
  void prepare(const JobSpec& job_spec);
  // The callbacks are called on the data loop. `on_closed` says whether the leader was never
  // reached.
  void connect(proto::Address address, proto::Join join, io::Callback on_reached,
               std::function<void(bool unreachable)> on_closed);
  void disconnect();
  void post(std::function<void(Worker&)> event);
  // Returns at once, even if the data loop is busy.
  void read_counters(proto::Counters& counters) const {
    activity_timer_.read(env_.control.loop.now(), counters);
  }

 private:
  void listen();
  void hang_up();
  void deliver(const proto::Message& message, const io::Payload& payload);
  void accept(std::unique_ptr<io::Link> link);

  Time now() override { return env_.data.loop.now(); }
  void send(const proto::Message& message, const io::Payload& payload) override {
    if (link_) link_->send(message, payload);
  }
  bool congested() override { return link_ && link_->congested(); }
  void send_to_peer(const proto::Address& peer, const proto::Message& message,
                    const io::Payload& payload) override;
  void wake_by(Time time) override { alarm_.fire_by(time); }
  void run_blocking(io::Callback work, io::Callback done) override;
  void released() override { env_.exit({Status::kUnavailable, ""}); }
  void run(io::Callback work, io::Callback done) override {
    env_.data.pool.run(std::move(work), std::move(done));
  }

  Env& env_;
  WorkerAppFactory make_app_;
  uint32_t threads_;
  ActivityTimer activity_timer_;
  std::unique_ptr<WorkerApp> app_;
  std::optional<Worker> worker_;
  std::unique_ptr<io::Link> link_;
  std::optional<proto::Address> address_;
  std::map<std::pair<std::string, uint32_t>, std::unique_ptr<io::Link>> to_peers_;
  std::list<std::unique_ptr<io::Link>> from_peers_;
  io::Alarm alarm_;
};

}  // namespace bsp::coord
