#pragma once

#include "coordinator/protocol/app.h"
#include "coordinator/protocol/messages.h"
#include "io/base/loop.h"

namespace bsp::coord {

// All that a worker does to the world. No call comes back into the worker.
class WorkerActions : public io::Executor {
 public:
  // From any thread.
  virtual Time now() = 0;
  // To the leader. It goes nowhere while there is none.
  virtual void send(const proto::Message& message, const io::Payload& payload) = 0;
  virtual bool congested() = 0;
  // To another worker. It may be lost without notice.
  virtual void send_to_peer(const proto::Address& peer, const proto::Message& message,
                            const io::Payload& payload) = 0;
  // Like run(), for work that blocks and must not take a thread from the steps.
  virtual void run_blocking(io::Callback work, io::Callback done) = 0;
  // Call on_wake() no later than this.
  virtual void wake_by(Time time) = 0;
  // Nobody needs this worker any more.
  virtual void released() = 0;
};

// What all parts of one worker share.
struct WorkerContext {
  WorkerApp& app;
  WorkerActions& actions;
  const JobShape shape;
  const Duration peer_timeout;
  // With --min-ratio, a slow partition must not hold back the answers of the others.
  const bool answers_singly;
  proto::Round round;  // The newest that the leader has opened here.

  bool combines() const { return shape.combines_in(round.phase()); }
};

// Links between workers have no heartbeats, and nothing is sent twice on them. So a worker that
// waits for its peers tells the leader when they fall silent.
class StallTimer {
 public:
  explicit StallTimer(const WorkerContext& context) : context_(context) {}

  // The limit is longer than the leader takes to notice a frozen worker, which is the cheaper cure.
  void restart() {
    deadline_ = context_.actions.now() + context_.peer_timeout * 3 / 2;
    context_.actions.wake_by(deadline_);
  }

  // Call on every wake while waiting.
  void check(uint64_t transfer = 0) {
    if (context_.actions.now() < deadline_) return context_.actions.wake_by(deadline_);
    proto::Message message;
    *message.mutable_round() = context_.round;
    message.set_stalled(transfer);
    context_.actions.send(message, nullptr);
    restart();
  }

 private:
  const WorkerContext& context_;
  Time deadline_{};
};

}  // namespace bsp::coord
