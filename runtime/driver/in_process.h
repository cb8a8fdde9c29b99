#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "bsp/driver.h"
#include "coordinator/protocol/leader/leader.h"
#include "coordinator/protocol/worker/worker.h"
#include "io/base/temporary_folder.h"
#include "runtime/app/loaded_app.h"

namespace bsp::runtime {

// A job in the calling thread: the real leader and one real worker, joined by a queue.
class InProcess final : coord::LeaderActions, coord::WorkerActions {
 public:
  using Listener = std::function<void(const DriverRemarks::Message&)>;

  // A listener hears the app's messages while the job runs.
  InProcess(coord::JobSpec job_spec, const coord::Recovered& start, Store store,
            Listener listener = nullptr);

  // Call one of these, once.
  DriverResult run_to_end(bool calls_completed);
  // Up to and including that step. It has no files.
  DriverResult run_through(uint64_t step);
  Replay replay(uint64_t step, uint32_t partition);

 private:
  // False if the job has ended before that step.
  bool run_until(uint64_t step);
  void take_note(const proto::Progress& progress);
  void check_reachable(uint64_t step) const;
  [[noreturn]] void refuse_step(uint64_t step) const;

  void send(coord::WorkerId, const proto::Message& message, const io::Payload& payload) override;
  void send(const proto::Message& message, const io::Payload& payload) override;
  void run(io::Callback work, io::Callback done) override;
  void run_blocking(io::Callback work, io::Callback done) override {
    run(std::move(work), std::move(done));
  }
  void discard(uint64_t) override { throw Error(Status::kUnavailable, "a checkpoint is damaged"); }
  void commit(coord::Snapshot snapshot) override;
  void publish(proto::Ending ending, std::optional<proto::Progress> last_step) override;
  void fail(const coord::Failure& failure) override {
    throw Error(failure.status, failure.message(), failure.kind);
  }
  void emit(const coord::Event& event) override;

  // With time standing still, nobody is ever late.
  Time now() override { return {}; }
  void wake_by(Time) override {}
  bool congested() override { return false; }
  void send_to_peer(const proto::Address&, const proto::Message&, const io::Payload&) override {}
  void released() override {}

  const io::TemporaryFolder folder_;
  const coord::JobSpec job_spec_;
  const coord::Recovered start_;
  const Store store_;
  const Listener listener_;
  const JobEnvironment environment_;
  const std::unique_ptr<coord::MasterJob> master_job_;
  const std::unique_ptr<coord::WorkerJob> worker_job_;
  coord::Leader leader_;
  coord::ActivityTimer activity_timer_{Time()};
  coord::Worker worker_;
  std::deque<io::Callback> queue_;

  uint64_t pause_before_ = 0;
  std::optional<std::pair<proto::Round, io::Payload>> paused_;  // With its broadcast.
  std::optional<proto::Ending> ending_;
  DriverResult result_;
  uint64_t messages_heard_ = 0;
};

}  // namespace bsp::runtime
