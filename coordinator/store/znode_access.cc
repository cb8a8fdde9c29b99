#include "coordinator/store/znode_access.h"

#include "io/base/crypto.h"
#include "io/net/secret.h"

namespace bsp::coord::store {

// A path cannot hold every byte, nor end in an empty name.
std::string node_of_key(std::string_view key) { return kKeysNode + ("/k" + io::to_hex(key)); }

std::string key_of_child(const std::string& child) {
  return io::from_hex(std::string_view(child).substr(1)).value_or(child);
}

void throw_store_is_gone() {
  throw Error(Status::kFailed, "the job has ended, and its store is gone");
}

proto::StoreAnswer refusal(const Error& error) {
  proto::StoreAnswer answer;
  answer.set_error(error.what());
  answer.set_status(static_cast<int32_t>(error.status()));
  return answer;
}

ZooKeeperClient::Done CallBatch::expect() {
  ++state_->awaited;
  state_->replies.emplace_back();
  return [state = state_, index = state_->replies.size() - 1](Reply reply) {
    state->replies[index] = std::move(reply);
    if (--state->awaited == 0 && state->done) state->done();
  };
}

size_t CallBatch::get(const std::string& name) {
  run_.zk().get(run_.path(name), nullptr, expect());
  return state_->replies.size() - 1;
}

size_t CallBatch::list(const std::string& name) {
  run_.zk().list(run_.path(name), expect());
  return state_->replies.size() - 1;
}

size_t CallBatch::write(std::vector<Op> ops) {
  for (Op& op : ops) op.path = run_.path(op.path);
  run_.zk().write(std::move(ops), expect());
  return state_->replies.size() - 1;
}

Task<bool> CallBatch::await_replies() {
  state_->done = done_.notifier();
  if (state_->awaited > 0) co_await done_.wait();
  bool is_whole = true;
  for (const Reply& reply : state_->replies) {
    is_whole &= reply.code != Reply::Code::kLost;
    if (reply.code != Reply::Code::kNoAuth && reply.code != Reply::Code::kRejected) continue;
    throw Error(Status::kUnavailable, "ZooKeeper refuses a call of {}: {}", run_.path(kKeysNode),
                reply.data.empty() ? "it belongs to another secret" : reply.data);
  }
  co_return is_whole;
}

}  // namespace bsp::coord::store
