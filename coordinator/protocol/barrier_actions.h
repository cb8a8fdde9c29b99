#pragma once

#include "coordinator/events/event.h"
#include "coordinator/protocol/placement.h"
#include "io/base/loop.h"
#include "io/base/payload.h"
#include "proto/wire.pb.h"

namespace bsp::coord {

// What the barrier has its surroundings do. No call comes back into the barrier.
class BarrierActions : public EventSink {
 public:
  virtual Time now() = 0;
  virtual void send(WorkerId to, const proto::Message& message, const io::Payload& payload) = 0;
  // Call on_wake() no later than this.
  virtual void wake_by(Time time) = 0;

 protected:
  ~BarrierActions() = default;
};

}  // namespace bsp::coord
