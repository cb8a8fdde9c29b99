#include "deploy/job/run_commands.h"

#include "coordinator/control/run_admin.h"
#include "coordinator/store/zookeeper_store.h"
#include "io/base/crypto.h"
#include "io/net/secret.h"

namespace bsp::deploy {
namespace {

using coord::Task;
using coord::store::ZooKeeperStore;

constexpr Duration kOpeningLimit = 10s;
constexpr Duration kRetiringLimit = 2s;

std::string new_name() { return io::to_hex(io::random_bytes(8)); }

Task<> retire(ZooKeeperStore& store, coord::Signal& done) {
  co_await store.retire();
  done.notify();
}

// A steward that replaces another gets its requests again, but a change must not be made twice.
Task<> claim(RunClient& client, std::string order) {
  const std::string node = coord::store::kWritersNode + ("/order-" + order);
  const std::string ours = new_name();
  const auto create = coord::ops(coord::Op::create(node, ours));
  co_await client.znodes().write_with_retry(create);
  const coord::Reply claimed = co_await client.znodes().get(node);
  if (!claimed.ok()) coord::store::throw_store_is_gone();
  if (claimed.data == ours) co_return;
  throw Error(Status::kUnavailable,
              "the job's steward was replaced while it made this change; look whether it is there");
}

// A launcher that has just started may not have made the run yet.
Task<> await_run(RunClient& client) {
  coord::Signal made(client.znodes().loop());
  const coord::Reply spec = co_await client.znodes().get("spec", &made);
  if (!spec.ok()) co_await made.wait_for(kOpeningLimit);
}

}  // namespace

Task<> scale_run(RunClient& client, uint32_t workers) {
  co_await await_run(client);
  const bool set = co_await coord::set_wanted_workers(client.znodes(), workers);
  if (!set) throw Error(Status::kFailed, "the job has ended");
}

Task<> cancel_run(RunClient& client) {
  co_await await_run(client);
  const bool cancelled = co_await coord::cancel_run(client.znodes());
  if (!cancelled) throw Error(Status::kFailed, "it is too late to cancel: the job is ending");
}

Task<> call_run_store(RunClient& client, proto::StoreRequest request, proto::StoreAnswer* answer) {
  co_await await_run(client);
  ZooKeeperStore store({client.znodes().loop(), client.zk(), client.znodes().path("")},
                       "command-" + new_name());
  const auto submit = [&](auto done) { store.submit({request}, std::move(done)); };
  auto call = coord::await_callback<ZooKeeperStore::Answers>(client.znodes().loop(), submit);
  ZooKeeperStore::Answers answers = co_await call;
  *answer = std::move(answers.at(0));
  // Otherwise a change may still be under way, and needs its receipt.
  if (answer->status() == static_cast<int>(Status::kUnavailable)) co_return;
  // The change may end the job, and its ZooKeeper with it.
  coord::Signal retired(client.znodes().loop());
  const coord::Fiber retiring(retire(store, retired), [&](const auto&) { retired.notify(); });
  co_await retired.wait_for(kRetiringLimit);
}

StoreRelay::StoreRelay(const proto::StoreRequest& request) {
  order_.set_format(coord::kStoredFormat);
  *order_.mutable_request() = request;
  order_.set_answer_key(io::random_bytes(io::kKeyBytes));
}

std::string StoreRelay::text() const { return io::to_hex(order_.SerializeAsString()); }

proto::StoreAnswer StoreRelay::open(const std::string& answer) const {
  const auto bytes = io::decrypt(io::from_hex(answer).value_or(""), order_.answer_key());
  if (!bytes) throw Error(Status::kUnavailable, "the steward's answer is damaged");
  return coord::parse<proto::StoreAnswer>(*bytes);
}

Task<std::string> StoreRelay::carry_out(RunClient& client, std::string text) {
  const auto order = coord::parse<proto::StoreOrder>(io::from_hex(text).value_or(""));
  coord::check_format(order.format(), "the order");
  if (!order.request().has_kind()) refuse("the order is damaged");
  if (order.request().kind() < proto::StoreRequest::GET)
    co_await claim(client, io::to_hex(io::digest(text).substr(0, 8)));
  proto::StoreAnswer answer;
  co_await call_run_store(client, order.request(), &answer);
  co_return io::to_hex(io::encrypt(answer.SerializeAsString(), order.answer_key()));
}

}  // namespace bsp::deploy
