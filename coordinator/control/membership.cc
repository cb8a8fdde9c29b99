#include "coordinator/control/membership.h"

#include <fmt/core.h>

namespace bsp::coord {
namespace {

Error no_such_run(const Znodes& run) {
  return {Status::kCancelled,
          fmt::format("there is no run {}: it has ended, or was discarded", run.path(""))};
}

}  // namespace

ZooKeeperDeadline::ZooKeeperDeadline(io::Loop& loop, ZooKeeperClient& zk, Duration limit,
                                     std::function<void(const Error&)> give_up)
    : zk_(zk), limit_(limit) {
  const auto on_change = [this, &loop, &zk, give_up = std::move(give_up)](bool connected) {
    if (connected) return watchdog_.reset();
    if (watchdog_) return;
    watchdog_.emplace(loop, limit_, [this, &zk, give_up] {
      give_up(Error(Status::kUnavailable, "ZooKeeper at {} has not answered for {} s", zk.servers(),
                    to_seconds(limit_)));
    });
  };
  on_change(false);
  zk.on_connection_change(on_change);
}

Membership::Membership(Env& env)
    : env_(env),
      znodes_(env.control.loop, env.zk, env.root),
      spec_changed_(env.control.loop),
      deadline_(env.control.loop, env.zk, give_up_after(),
                [&env](const Error& error) { env.exit(error); }) {}

void Membership::spawn(Task<> task) {
  fibers_.emplace_back(std::move(task), [this](const std::exception_ptr& thrown) {
    const Error error = to_error(thrown);
    env_.exit(error);
  });
}

Task<> Membership::join() {
  spawn(exit_on_outcome());
  job_spec_.spec = co_await read_spec();
  deadline_.set_limit(give_up_after());
  if (spec().has_input_plan()) {
    const auto plan = co_await read(spec().input_plan());
    if (plan) job_spec_.input_plan = *plan->body;
  }
  spawn(stay_registered());
  spawn(follow_settings());
}

Task<proto::Spec> Membership::read_spec() {
  const Reply reply = co_await znodes_.get("spec", &spec_changed_);
  if (!reply.ok()) throw no_such_run(znodes_);
  auto spec = parse<proto::Spec>(reply.data);
  check_format(spec.format(), znodes_.path("spec"));
  const io::Secret& secret = env_.secret;
  const size_t unsealed =
      reply.data.size() - std::min(reply.data.size(), sealed("", secret).size());
  if (!io::equal_in_constant_time(sealed(reply.data.substr(0, unsealed), secret), reply.data)) {
    refuse("{} was not written with this job's secret", znodes_.path("spec"));
  }
  co_return spec;
}

// A process that was started by hand outlives its launcher, and the next may bring other timeouts.
Task<> Membership::follow_settings() {
  for (;;) {
    co_await spec_changed_.wait();
    const proto::Spec spec = co_await read_spec();
    *job_spec_.spec.mutable_settings() = spec.settings();
    deadline_.set_limit(give_up_after());
  }
}

proto::Message Membership::hello(Epoch epoch) const {
  proto::Message message;
  message.mutable_hello()->set_epoch(epoch.value());
  *message.mutable_hello()->mutable_member() = env_.member;
  return message;
}

void Membership::require_input_plan() const {
  if (lacks_input_plan())
    throw Error(Status::kUnavailable, "cannot read the input plan in " + spec().checkpoints());
}

Task<> Membership::stay_registered() {
  const std::string name = "members/" + env_.member.id();
  const auto create =
      ops(Op::create(name, env_.member.SerializeAsString(), Op::Kind::kCreateEphemeral));
  for (;;) {
    co_await znodes_.write_with_retry(create);
    Signal changed(env_.control.loop);
    const Reply node = co_await znodes_.get(name, &changed);
    // If the node is gone already, so may be the run: do not spin.
    if (node.ok()) {
      co_await changed.wait();
    } else {
      co_await sleep(env_.control.loop, heartbeat_interval());
    }
  }
}

Task<> Membership::exit_on_outcome() {
  const proto::Outcome outcome = co_await await_outcome(znodes_);
  env_.events.emit(event::Over{});
  env_.exit(
      {static_cast<Status>(outcome.status()), outcome.status() == 0 ? "" : outcome.message()});
}

std::string sealed(const std::string& spec_bytes, const io::Secret& secret) {
  proto::Spec tail;
  tail.set_seal(secret.seal(spec_bytes));
  return spec_bytes + tail.SerializeAsString();
}

Task<proto::Outcome> await_outcome(Znodes& run) {
  for (;;) {
    Signal changed(run.loop());
    const Reply outcome = co_await run.get("outcome", &changed);
    if (outcome.ok()) co_return parse<proto::Outcome>(outcome.data);
    const Reply spec = co_await run.get("spec", &changed);
    if (!spec.ok()) throw no_such_run(run);
    co_await changed.wait();
  }
}

}  // namespace bsp::coord
