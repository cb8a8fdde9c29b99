#include "coordinator/store/zookeeper_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/store/rules.h"
#include "coordinator/store/znode_access.h"
#include "io/base/error.h"
#include "proto/store.pb.h"

namespace bsp::coord::store {
namespace {

using Request = proto::StoreRequest;

constexpr size_t kMaxKeysAtOnce = 4096;

bool reads_names(const Request& request) {
  return request.kind() == Request::COUNT || request.kind() == Request::LIST;
}

bool is_read(const Request& request) { return request.kind() >= Request::GET; }

// The answer, if it does not depend on what the store holds.
std::optional<proto::StoreAnswer> immediate_answer(const Request& request) try {
  const std::vector<std::string_view> keys(request.keys().begin(), request.keys().end());
  const std::vector<std::string_view> values(request.values().begin(), request.values().end());
  request.kind() == Request::SET ? check_pairs(keys, values) : check_keys(keys);
  for (const std::string_view value : values) check_value(value.size());
  if (request.kind() == Request::SET && keys.empty()) return proto::StoreAnswer();
  return std::nullopt;
} catch (const Error& error) {
  return refusal(error);
}

struct ReadResult {
  proto::StoreAnswer answer;
  std::optional<std::string> absent;  // A key that a GET or WAIT has to wait for.
  bool is_torn = false;               // Its keys changed while they were read: read again.
};

// Several keys are read between two reads of the count of deletions. If that is unchanged, no key
// was deleted meanwhile. Values are read twice: if no version has changed, they are consistent.
size_t send(CallBatch& batch, const Request& request) {
  if (reads_names(request)) return batch.list(kKeysNode);
  if (request.keys_size() == 1) return batch.get(node_of_key(request.keys(0)));
  const size_t first = batch.get(kKeysNode);
  for (int pass = request.kind() == Request::GET ? 2 : 1; pass > 0; --pass) {
    for (const std::string& key : request.keys()) batch.get(node_of_key(key));
  }
  batch.get(kKeysNode);
  return first;
}

ReadResult read_names(const Request& request, const Reply& listing) {
  if (!listing.ok()) throw_store_is_gone();
  ReadResult result;
  if (request.kind() == Request::COUNT) {
    result.answer.set_number(static_cast<int64_t>(listing.children.size()));
    return result;
  }
  for (const std::string& child : listing.children) {
    if (std::string key = key_of_child(child); key.starts_with(request.keys(0)))
      result.answer.add_values(std::move(key));
  }
  auto& keys = *result.answer.mutable_values();
  std::sort(keys.begin(), keys.end());
  return result;
}

ReadResult read_keys(const Request& request, CallBatch& batch, size_t first) {
  const size_t count = request.keys_size();
  const bool wants_values = request.kind() == Request::GET;
  ReadResult result;
  if (count != 1) {
    const Reply& before = batch[first++];
    const Reply& after = batch[first + (wants_values ? 2 : 1) * count];
    result.is_torn = before.version != after.version;
  }
  for (size_t i = 0; i < count; ++i) {
    Reply& node = batch[first + i];
    if (!node.ok()) {
      if (request.kind() == Request::CHECK) return {};
      return {.absent = request.keys(static_cast<int>(i))};
    }
    if (!wants_values) continue;
    if (count != 1) result.is_torn |= batch[first + count + i].version != node.version;
    result.answer.add_values(std::move(node.data));
  }
  if (request.kind() == Request::CHECK) result.answer.set_number(1);
  return result;
}

// Reads for each request, in order, the store as it was at some moment of this call.
Task<std::vector<ReadResult>> read(Znodes& run, std::vector<const Request*> requests) {
  for (;;) {
    CallBatch batch(run);
    // A server may be behind the others. Only a write makes it catch up before the reads.
    batch.write(ops(Op::check(kKeysNode, Op::kAnyVersion)));
    std::vector<size_t> indices(requests.size());
    std::ranges::transform(requests, indices.begin(),
                           [&](auto* each) { return send(batch, *each); });
    // The receipts go first when a store is removed, so while they are there, so are all keys.
    const size_t last = batch.get(kWritersNode);
    const bool is_whole = co_await batch.await_replies();
    if (!is_whole) continue;
    if (!batch[last].ok()) throw_store_is_gone();

    std::vector<ReadResult> results;
    for (size_t i = 0; i < requests.size(); ++i) {
      const Request& request = *requests[i];
      results.push_back(reads_names(request) ? read_names(request, batch[indices[i]])
                                             : read_keys(request, batch, indices[i]));
    }
    co_return results;
  }
}

}  // namespace

ZooKeeperStore::ZooKeeperStore(Znodes run, const std::string& name, Duration call_timeout)
    : run_(std::move(run)), call_timeout_(call_timeout), writer_(run_, name), work_(run_.loop()) {}

void ZooKeeperStore::submit(std::vector<Request> requests, std::function<void(Answers)> done) {
  if (requests.empty()) return done({});
  const size_t count = requests.size();
  const auto group =
      std::make_shared<Group>(Group{std::move(requests), Answers(count), std::vector<bool>(count),
                                    count, count, run_.loop().now(), std::move(done)});
  group->overdue =
      run_.loop().timer([this, weak = std::weak_ptr(group)] { on_overdue(weak.lock()); });
  const auto longest = std::ranges::max_element(group->requests, {}, &Request::timeout_us);
  group->overdue->start(Duration(longest->timeout_us()) + call_timeout_);
  for (size_t index = 0; index < count; ++index) {
    auto known = immediate_answer(group->requests[index]);
    known ? answer({group, index}, std::move(*known)) : enqueue({group, index});
  }
  if (!server_)
    server_.emplace(serve(), [](const auto& thrown) { std::rethrow_exception(thrown); });
}

void ZooKeeperStore::enqueue(Call call) {
  queue_.push_back(std::move(call));
  work_.notify();
}

void ZooKeeperStore::answer(const Call& call, proto::StoreAnswer answer) {
  Group& group = *call.group;
  if (!group.done || group.is_answered[call.index]) return;
  group.answers[call.index] = std::move(answer);
  group.is_answered[call.index] = true;
  if (--group.awaited > 0) return;
  group.overdue.reset();
  std::exchange(group.done, nullptr)(std::move(group.answers));
}

void ZooKeeperStore::on_overdue(const std::shared_ptr<Group>& group) {
  if (std::exchange(group->awaited_at_last_check, group->awaited) != group->awaited)
    return group->overdue->start(call_timeout_);
  for (size_t index = 0; index < group->requests.size(); ++index) {
    answer({group, index},
           refusal({Status::kUnavailable,
                    fmt::format(
                        "the store in ZooKeeper at {} has not answered for {} s{}",
                        run_.zk().servers(), to_seconds(call_timeout_),
                        is_read(group->requests[index]) ? "" : "; the change may yet be made")}));
  }
}

// The reads, or the changes, at the head of the queue.
std::vector<ZooKeeperStore::Call> ZooKeeperStore::take_reads_or_writes() {
  std::vector<Call> calls;
  for (size_t keys = 0; !queue_.empty() && keys < kMaxKeysAtOnce; queue_.pop_front()) {
    const Request& next = queue_.front().request();
    if (!queue_.front().group->done) continue;
    if (!calls.empty() && is_read(next) != is_read(calls[0].request())) break;
    keys += std::max(next.keys_size(), 1);
    calls.push_back(std::move(queue_.front()));
  }
  return calls;
}

Task<> ZooKeeperStore::serve() {
  for (;;) {
    const std::vector<Call> calls = take_reads_or_writes();
    try {
      if (calls.empty()) {
        co_await work_.wait();
      } else if (is_read(calls[0].request())) {
        co_await serve_reads(calls);
      } else {
        co_await serve_writes(calls);
      }
    } catch (const Error& error) {
      const bool is_in_doubt =
          error.status() == Status::kUnavailable && !is_read(calls[0].request());
      const std::string doubt = is_in_doubt ? "; the change may have been made" : "";
      for (const Call& call : calls) answer(call, refusal({error.status(), error.what() + doubt}));
    }
  }
}

Task<> ZooKeeperStore::serve_writes(std::vector<Call> calls) {
  std::vector<const Request*> requests(calls.size());
  std::ranges::transform(calls, requests.begin(), [](const Call& call) { return &call.request(); });
  Answers answers = co_await writer_.write(std::move(requests));
  queue_.insert(queue_.begin(), calls.begin() + std::ssize(answers), calls.end());
  for (size_t i = 0; i < answers.size(); ++i) answer(calls[i], std::move(answers[i]));
}

Task<> ZooKeeperStore::serve_reads(std::vector<Call> calls) {
  std::vector<const Request*> requests(calls.size());
  std::ranges::transform(calls, requests.begin(), [](const Call& call) { return &call.request(); });
  std::vector<ReadResult> results = co_await read(run_, std::move(requests));
  for (size_t i = 0; i < calls.size(); ++i) {
    if (results[i].absent) {
      await_key(calls[i], *results[i].absent);
    } else if (results[i].is_torn) {
      enqueue(calls[i]);
    } else {
      answer(calls[i], std::move(results[i].answer));
    }
  }
}

// The call is made again when the key changes, and once more when its time is up.
void ZooKeeperStore::await_key(Call call, const std::string& key) {
  const Duration timeout(call.request().timeout_us());
  const Duration left = call.group->began + timeout - run_.loop().now();
  if (left <= Duration()) {
    proto::StoreAnswer absence = refusal({Status::kFailed, describe_absence(key, timeout)});
    absence.set_timed_out(true);
    return answer(call, std::move(absence));
  }
  if (!waiters_.contains(key)) {
    const auto changed = lifetime_.guard([this, key] { wake(key); });
    run_.zk().get(run_.path(node_of_key(key)), changed,
                  [changed = changed](const Reply& node) mutable {
                    if (node.code != Reply::Code::kNoNode) changed();
                  });
  }
  const uint64_t number = ++waits_;
  Waiter& waiter = waiters_[key][number] = {std::move(call)};
  waiter.timeout = run_.loop().timer(
      [this, key, number] { enqueue(waiters_.at(key).extract(number).mapped().call); });
  waiter.timeout->start(left);
  watch_for_the_end();
}

void ZooKeeperStore::wake(const std::string& key) {
  const auto woken = waiters_.extract(key);
  if (!woken) return;
  for (const auto& [number, waiter] : woken.mapped()) enqueue(waiter.call);
}

void ZooKeeperStore::watch_for_the_end() {
  if (std::exchange(watches_for_the_end_, true)) return;
  const auto changed = lifetime_.guard([this] {
    watches_for_the_end_ = false;
    while (!waiters_.empty()) wake(std::string(waiters_.begin()->first));
  });
  run_.zk().get(run_.path(kWritersNode), changed, [changed = changed](const Reply& node) mutable {
    if (!node.ok()) changed();
  });
}

void ZooKeeperStore::follow(const std::string& key,
                            const std::function<void(std::optional<std::string>)>& on_value) {
  // A lost connection both fires the watch and loses the reply.
  const auto is_watching_again = std::make_shared<bool>(false);
  const auto again = lifetime_.guard([=, this] {
    if (!std::exchange(*is_watching_again, true)) follow(key, on_value);
  });
  run_.zk().get(run_.path(node_of_key(key)), again,
                lifetime_.guard([on_value, again = again](Reply node) mutable {
                  if (node.code == Reply::Code::kLost) return again();
                  on_value(node.ok() ? std::optional(std::move(node.data)) : std::nullopt);
                }));
}

}  // namespace bsp::coord::store
