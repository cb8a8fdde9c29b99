#include "coordinator/control/worker_loop.h"

namespace bsp::coord {

WorkerLoop::WorkerLoop(Env& env, WorkerAppFactory make_app, uint32_t threads, bool listens)
    : env_(env),
      make_app_(std::move(make_app)),
      threads_(threads),
      activity_timer_(env.data.loop.now()),
      alarm_(env.data.loop, [this] { worker_->on_wake(); }) {
  if (listens) listen();
}

void WorkerLoop::listen() {
  address_ = env_.data.network.listen([this](auto link) { accept(std::move(link)); });
}

void WorkerLoop::prepare(const JobSpec& job_spec) {
  env_.data.loop.post([this, job_spec] {
    if (worker_) return;
    try {
      app_ = make_app_(job_spec);
      if (app_->shape().is_stateful && !address_) listen();
    } catch (const Error& error) {
      return env_.exit(error);
    }
    WorkerActions& actions = *this;
    worker_.emplace(*app_, actions, activity_timer_, threads_, job_spec.spec);
  });
}

void WorkerLoop::connect(proto::Address address, proto::Join join, io::Callback on_reached,
                         std::function<void(bool)> on_closed) {
  post([this, address = std::move(address), join = std::move(join),
        on_reached = std::move(on_reached),
        on_closed = std::move(on_closed)](Worker& worker) mutable {
    if (address_) *join.mutable_address() = *address_;
    const auto reached = std::make_shared<bool>(false);
    const auto on_message = [this, reached, on_reached](const proto::Message& message,
                                                        const io::Payload& payload) {
      if (!std::exchange(*reached, true)) on_reached();
      deliver(message, payload);
    };
    const auto closed = [this, reached, on_closed](io::Closure closure) {
      hang_up();
      on_closed(!*reached && closure != io::Closure::kByPeer);
    };
    link_ = env_.data.network.connect(address);
    link_->set_handlers({on_message, closed, [&worker] { worker.on_drained(); }});
    worker.on_connected(join);
  });
}

void WorkerLoop::accept(std::unique_ptr<io::Link> link) {
  const auto place = from_peers_.insert(from_peers_.end(), std::move(link));
  const auto on_message = [this](const proto::Message& message, const io::Payload& payload) {
    if (worker_ && is_between_workers(message)) deliver(message, payload);
  };
  (*place)->set_handlers({on_message, [this, place](io::Closure) { from_peers_.erase(place); }});
}

void WorkerLoop::deliver(const proto::Message& message, const io::Payload& payload) {
  env_.step.store(message.round().step(), std::memory_order_relaxed);
  worker_->on_message(message, *payload);
}

void WorkerLoop::send_to_peer(const proto::Address& peer, const proto::Message& message,
                              const io::Payload& payload) {
  const std::pair key(peer.host(), peer.port());
  auto& link = to_peers_[key];
  if (!link) {
    link = env_.data.network.connect(peer);
    link->set_handlers({[](const proto::Message&, const io::Payload&) {},
                        [this, key](io::Closure) { to_peers_.erase(key); }});
  }
  link->send(message, payload);
}

void WorkerLoop::run_blocking(io::Callback work, io::Callback done) {
  env_.control.loop.post([this, work = std::move(work), done = std::move(done)] {
    env_.control.pool.run(work, [this, done] { env_.data.loop.post(done); });
  });
}

void WorkerLoop::disconnect() {
  post([this](Worker&) { hang_up(); });
}

void WorkerLoop::hang_up() {
  if (!link_) return;
  link_.reset();
  worker_->on_disconnected();
}

void WorkerLoop::post(std::function<void(Worker&)> event) {
  env_.data.loop.post([this, event = std::move(event)] {
    if (worker_) event(*worker_);
  });
}

}  // namespace bsp::coord
