#include "runtime/process/steward_link.h"

namespace bsp::runtime {
namespace {

constexpr size_t kMaxUnsentToSteward = size_t{16} << 20;
constexpr Duration kRedialDelay = 2s;
constexpr Duration kFinishTimeout = 1s;

}  // namespace

StewardLink::StewardLink(coord::Env& env, io::Callback on_stop)
    : env_(env),
      on_stop_(std::move(on_stop)),
      znodes_(env.control.loop, env.zk, env.root),
      redial_(env.control.loop.timer([this] {
        if (!link_) dial();
      })),
      // Membership meets the same error, and ends the process.
      fiber_(follow_address(), [](const std::exception_ptr&) {}) {}

void StewardLink::send(const std::string& line, bool can_wait) {
  if ((welcomed_ || can_wait) && unsent_.size() < kMaxUnsentToSteward) unsent_ += line;
  flush();
}

void StewardLink::finish(io::Callback done) {
  finished_ = env_.control.loop.timer(std::move(done));
  finished_->start(kFinishTimeout);
}

coord::Task<> StewardLink::follow_address() {
  for (int32_t version = -1;;) {
    coord::Signal changed(env_.control.loop);
    const coord::Reply node = co_await znodes_.get(kStewardNode, &changed);
    // A watch also fires when ZooKeeper is lost for a moment, which is no reason to hang up.
    if (node.ok() && !node.data.empty() && std::exchange(version, node.version) != node.version) {
      address_ = coord::parse<proto::Address>(node.data);
      dial();
    }
    co_await changed.wait();
  }
}

void StewardLink::dial() {
  welcomed_ = false;
  const auto on_message = [this](const proto::Message& message, const io::Payload&) {
    if (!message.has_welcome()) return on_stop_();
    welcomed_ = true;
    flush();
  };
  const auto on_closed = [this](io::Closure) {
    link_.reset();
    welcomed_ = false;
    if (finished_) return finished_->start({});
    redial_->start(kRedialDelay);
  };
  link_ = env_.control.network.connect(address_);
  link_->set_handlers({on_message, on_closed, [this] { flush(); }});
  proto::Message hello;
  *hello.mutable_hello()->mutable_member() = env_.member;
  link_->send(hello);
}

void StewardLink::flush() {
  if (!welcomed_ || unsent_.empty() || link_->congested()) return;
  proto::Message message;
  message.mutable_heartbeat();
  link_->send(message, io::Payload::of(std::exchange(unsent_, {})));
}

}  // namespace bsp::runtime
