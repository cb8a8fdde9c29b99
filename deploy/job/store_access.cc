#include "deploy/job/store_access.h"

#include "coordinator/store/zookeeper_store.h"
#include "deploy/job/run_commands.h"
#include "io/base/crypto.h"
#include "io/net/secret.h"

namespace bsp::deploy {
namespace {

using coord::Task;
using coord::store::ZooKeeperStore;

constexpr Duration kRetiringLimit = 2s;

std::string new_name() { return io::to_hex(io::random_bytes(8)); }

Task<> retire(ZooKeeperStore& store, coord::Signal& done) {
  co_await store.retire();
  done.notify();
}

// An order is posted again to a steward that replaces another, and a change must not be made twice.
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

}  // namespace

Task<> call_store(RunClient& client, proto::StoreRequest request, proto::StoreAnswer* answer) {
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

StoreOrder::StoreOrder(const proto::StoreRequest& request) {
  order_.set_format(coord::kStoredFormat);
  *order_.mutable_request() = request;
  order_.set_answer_key(io::random_bytes(io::kKeyBytes));
}

std::string StoreOrder::text() const { return io::to_hex(order_.SerializeAsString()); }

proto::StoreAnswer StoreOrder::open(const std::string& answer) const {
  const auto bytes = io::decrypt(io::from_hex(answer).value_or(""), order_.answer_key());
  if (!bytes) throw Error(Status::kUnavailable, "the steward's answer is damaged");
  return coord::parse<proto::StoreAnswer>(*bytes);
}

Task<std::string> StoreOrder::carry_out(RunClient& client, std::string text) {
  const auto order = coord::parse<proto::StoreOrder>(io::from_hex(text).value_or(""));
  coord::check_format(order.format(), "the order");
  if (!order.request().has_kind()) refuse("the order is damaged");
  if (order.request().kind() < proto::StoreRequest::GET)
    co_await claim(client, io::to_hex(io::digest(text).substr(0, 8)));
  proto::StoreAnswer answer;
  co_await call_store(client, order.request(), &answer);
  co_return io::to_hex(io::encrypt(answer.SerializeAsString(), order.answer_key()));
}

}  // namespace bsp::deploy
