#include "coordinator/control/worker_lane.h"

namespace bsp::coord {

void WorkerLane::prepare(const Briefing& briefing) {
  host_.data.loop.post([this, briefing] {
    if (worker_) return;
    try {
      job_ = make_job_(briefing);
    } catch (const Error& error) {
      return host_.exit(error.status(), error.what());
    }
    WorkerActions& actions = *this;
    worker_.emplace(*job_, actions, threads_);
  });
}

void WorkerLane::connect(proto::Address address, proto::Join join, io::Callback on_closed) {
  tell([this, address = std::move(address), join = std::move(join),
        on_closed = std::move(on_closed)](Worker& worker) {
    link_ = host_.data.network.connect(address);
    link_->set_handlers(
        {.message = [&worker](const proto::Message& message,
                              std::string_view payload) { worker.on_message(message, payload); },
         .closed =
             [this, on_closed](io::Closure) {
               hang_up();
               on_closed();
             },
         .drained = [&worker] { worker.on_drained(); }});
    worker.on_connected(join);
  });
}

void WorkerLane::disconnect() {
  tell([this](Worker&) { hang_up(); });
}

void WorkerLane::hang_up() {
  if (!link_) return;
  link_.reset();
  worker_->on_disconnected();
}

void WorkerLane::tell(std::function<void(Worker&)> event) {
  host_.data.loop.post([this, event = std::move(event)] {
    if (worker_) event(*worker_);
  });
}

}  // namespace bsp::coord
