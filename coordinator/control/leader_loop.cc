#include "coordinator/control/leader_loop.h"

namespace bsp::coord {

LeaderLoop::LeaderLoop(Env& env, MasterAppFactory make_app)
    : env_(env),
      make_app_(std::move(make_app)),
      address_(env.data.network.listen([this](auto link) { accept(std::move(link)); })),
      alarm_(env.data.loop, [this] {
        if (leader_) leader_->on_wake();
      }) {}

void LeaderLoop::prepare(const JobSpec& job_spec) {
  env_.data.loop.post([this, job_spec] {
    spec_ = job_spec.spec;
    try {
      app_ = make_app_(job_spec);
    } catch (const Error& error) {
      env_.exit(error);
    }
  });
}

void LeaderLoop::begin_term(Epoch epoch, NewestCommits recovered, const Requester& request) {
  env_.data.loop.post([this, epoch, recovered = std::move(recovered), request] {
    if (!app_) return;
    epoch_ = epoch;
    request_ = request;
    LeaderActions& actions = *this;
    leader_.emplace(spec_, epoch, env_.member, *app_, actions);
    leader_->on_start(recovered);
  });
}

void LeaderLoop::end_term() {
  env_.data.loop.post([this] {
    leader_.reset();
    links_.clear();
    dropped_.clear();
  });
}

void LeaderLoop::drop(WorkerId worker, WorkerLoss loss) {
  post([this, worker, loss = std::move(loss)](Leader&) { hang_up(worker, loss); });
}

void LeaderLoop::complete(proto::Ending ending, std::function<void(std::optional<Error>)> done) {
  env_.data.loop.post([this, ending = std::move(ending), done = std::move(done)] {
    std::optional<Error> failure;
    try {
      // Without an app this process is exiting, and another master will call the hook.
      if (!app_) return;
      app_->complete(ending);
    } catch (const Error& error) {
      failure = error;
    }
    done(failure);
  });
}

void LeaderLoop::post(std::function<void(Leader&)> event) {
  env_.data.loop.post([this, event = std::move(event)] {
    if (leader_) event(*leader_);
  });
}

void LeaderLoop::accept(std::unique_ptr<io::Link> link) {
  const uint64_t arrival = ++arrivals_;
  link->set_handlers(
      {.message = [this, arrival](const proto::Message& message,
                                  const io::Payload&) { on_join(arrival, message); },
       .closed = [this, arrival](io::Closure) { links_before_join_.erase(arrival); }});
  links_before_join_[arrival] = std::move(link);
}

void LeaderLoop::on_join(uint64_t arrival, const proto::Message& message) {
  auto link = std::move(links_before_join_.extract(arrival).mapped());
  const WorkerId id(message.join().session());
  if (!leader_ || Epoch(message.join().epoch()) != epoch_ || dropped_.contains(id) ||
      links_.contains(id))
    return;
  link->set_handlers({.message =
                          [this, id](const proto::Message& next, const io::Payload& payload) {
                            leader_->on_message(id, next, payload);
                          },
                      .closed = [this, id](io::Closure) { hang_up(id, {}); }});
  links_[id] = std::move(link);
  leader_->on_message(id, message, {});
}

void LeaderLoop::hang_up(WorkerId worker, const WorkerLoss& loss) {
  dropped_.insert(worker);
  links_.erase(worker);
  leader_->on_lost(worker, loss);
}

void LeaderLoop::send(WorkerId to, const proto::Message& message, const io::Payload& payload) {
  links_.at(to)->send(message, payload);
  env_.step.store(message.round().step(), std::memory_order_relaxed);
}

}  // namespace bsp::coord
