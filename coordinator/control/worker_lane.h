#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "coordinator/control/session.h"
#include "coordinator/protocol/worker.h"

namespace bsp::coord {

using WorkerJobFactory = std::function<std::unique_ptr<WorkerJob>(const Briefing&)>;

// A worker's data loop: it feeds the Worker its events and carries out its actions.
// The public methods are for the control loop, and take effect in order.
class WorkerLane final : private WorkerActions {
 public:
  WorkerLane(Host& host, WorkerJobFactory make_job, uint32_t threads)
      : host_(host), make_job_(std::move(make_job)), threads_(threads) {}

  // Only the first call counts.
  void prepare(const Briefing& briefing);
  // `on_closed` is called on the data loop.
  void connect(proto::Address address, proto::Join join, io::Callback on_closed);
  void disconnect();
  void tell(std::function<void(Worker&)> event);

 private:
  void hang_up();

  Time now() override { return host_.data.loop.now(); }
  void send(const proto::Message& message, const io::Payload& payload) override {
    if (link_) link_->send(message, payload);
  }
  bool congested() override { return link_ && link_->congested(); }
  void released() override { host_.exit(Status::kSurroundings, ""); }
  void run(io::Callback work, io::Callback done) override {
    host_.data.pool.run(std::move(work), std::move(done));
  }

  Host& host_;
  WorkerJobFactory make_job_;
  uint32_t threads_;
  std::unique_ptr<WorkerJob> job_;
  std::optional<Worker> worker_;
  std::unique_ptr<io::Link> link_;
};

}  // namespace bsp::coord
