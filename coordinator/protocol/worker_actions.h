#pragma once

#include "io/base/loop.h"
#include "io/base/payload.h"
#include "proto/wire.pb.h"

namespace bsp::coord {

// What a worker has its surroundings do. No call comes back into the worker.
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

}  // namespace bsp::coord
