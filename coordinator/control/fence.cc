#include "coordinator/control/fence.h"

#include "io/base/error.h"
#include "proto/stored.pb.h"

namespace bsp::coord {

Task<> Fence::acquire() {
  sequence_ = co_await read_sequence();
  broken_ = false;
}

Task<uint64_t> Fence::read_sequence() {
  const Reply node = co_await znodes_.get("pulse");
  const auto pulse = parse<proto::Pulse>(node.data);
  if (Epoch(pulse.epoch()) != epoch_) throw Deposed();
  pulse_version_ = node.version;
  co_return pulse.sequence();
}

Task<> Fence::write(std::vector<Op> changes) {
  Signal turn(znodes_.loop());
  waiting_writers_.push_back(turn.notifier());
  if (waiting_writers_.size() > 1) co_await turn.wait();
  try {
    co_await write_once(std::move(changes));
  } catch (...) {
    broken_ = true;
    throw;
  }
  waiting_writers_.pop_front();
  if (!waiting_writers_.empty()) waiting_writers_.front()();
}

Task<> Fence::write_once(std::vector<Op> changes) {
  proto::Pulse pulse;
  pulse.set_epoch(epoch_.value());
  pulse.set_sequence(++sequence_);
  changes.insert(changes.begin(), Op::set("pulse", pulse.SerializeAsString(), pulse_version_));
  changes.insert(changes.begin(), Op::check("leader", epoch_.value()));
  for (;;) {
    const Reply reply = co_await znodes_.write(changes);
    if (reply.ok()) {
      // ZooKeeper's versions wrap.
      pulse_version_ = static_cast<int32_t>(static_cast<uint32_t>(pulse_version_) + 1);
      break;
    }
    if (reply.code != Reply::Code::kLost && changes[reply.failed_op].path == "leader")
      throw Deposed();
    const uint64_t landed = co_await read_sequence();
    if (landed == sequence_) break;
    if (reply.code != Reply::Code::kLost) {
      throw Error(Status::kUnavailable, "somebody else has changed the znode {}",
                  znodes_.path(changes[reply.failed_op].path));
    }
  }
}

}  // namespace bsp::coord
