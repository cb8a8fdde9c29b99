#include "runtime/store/make_store.h"

#include <fmt/format.h>

#include <future>
#include <map>
#include <mutex>

#include "bsp/store.h"
#include "coordinator/store/memory_store.h"
#include "coordinator/store/zookeeper_store.h"
#include "io/base/error.h"

namespace bsp::runtime {
namespace {

namespace store = coord::store;
using detail::StoreCall;
using Kind = StoreCall::Kind;
using Request = proto::StoreRequest;

static_assert(Store::kLongestKey == store::kLongestKey &&
              Store::kLargestValue == store::kLargestValue &&
              Store::kMostKeysInCall == store::kMostKeysInCall);

// Each is a watch in ZooKeeper for as long as the process lives.
constexpr size_t kMaxKeysPeekedAt = 1024;

class MemoryBackend final : public detail::StoreBackend {
 public:
  void set(std::string_view key, std::string_view value) override {
    with_store_errors([&] { store_.set(key, value); });
  }
  int64_t add(std::string_view key, int64_t amount) override {
    return with_store_errors([&] { return store_.add(key, amount); });
  }
  std::string compare_set(std::string_view key, std::string_view expected,
                          std::string_view desired) override {
    return with_store_errors([&] { return store_.compare_set(key, expected, desired); });
  }
  std::string get(std::string_view key, std::chrono::milliseconds timeout) override {
    bool is_there = false;
    std::string value = store_.look_up(key, is_there);
    if (!is_there) [[unlikely]]
      value = StoreBackend::get(key, timeout);
    return value;
  }

  void run(StoreCall& call) override try {
    switch (call.kind) {
      case Kind::kSet:
        return store_.set(call.keys, call.values);
      case Kind::kAdd:
        call.number = store_.add(call.keys[0], call.number);
        return;
      case Kind::kAppend:
        return store_.append(call.keys[0], call.values[0]);
      case Kind::kCompareSet:
        *call.results = store_.compare_set(call.keys[0], call.values[0], call.values[1]);
        return;
      case Kind::kDelete:
        call.number = store_.remove(call.keys[0]) ? 1 : 0;
        return;
      case Kind::kGet:
        if (const auto* absent = store_.get(call.keys, call.results, call.timeout))
          throw StoreTimeout(store::describe_absence(*absent, call.timeout));
        return;
      case Kind::kCheck:
      case Kind::kPeek:
        call.number = store_.get(call.keys, call.results, {}) == nullptr ? 1 : 0;
        return;
      case Kind::kCount:
        call.number = static_cast<int64_t>(store_.count());
        return;
      case Kind::kList:
        *call.listed = store_.list(call.keys[0]);
    }
  } catch (const Error& error) {
    throw StoreError(error.what());
  }

  void run_all(std::span<StoreCall> calls) override {
    std::exception_ptr first;
    for (StoreCall& call : calls) {
      try {
        run(call);
      } catch (const StoreError&) {
        if (!first) first = std::current_exception();
      }
    }
    if (first) std::rethrow_exception(first);
  }

 private:
  template <class Call>
  static std::invoke_result_t<Call> with_store_errors(Call call) try {
    return call();
  } catch (const Error& error) {
    throw StoreError(error.what());
  }

  store::MemoryStore store_;
};

Request request_of(const StoreCall& call) {
  static const std::map<Kind, Request::Kind> kKinds{
      {Kind::kSet, Request::SET},       {Kind::kAdd, Request::ADD},
      {Kind::kAppend, Request::APPEND}, {Kind::kCompareSet, Request::COMPARE_SET},
      {Kind::kDelete, Request::DELETE}, {Kind::kGet, Request::GET},
      {Kind::kCheck, Request::CHECK},   {Kind::kCount, Request::COUNT},
      {Kind::kList, Request::LIST}};
  Request request;
  const bool only_waits = call.kind == Kind::kGet && call.results == nullptr;
  request.set_kind(only_waits ? Request::WAIT : kKinds.at(call.kind));
  for (const std::string_view key : call.keys) request.add_keys()->assign(key);
  for (const std::string_view value : call.values) request.add_values()->assign(value);
  request.set_amount(call.number);
  if (call.kind == Kind::kGet) request.set_timeout_us(Duration(call.timeout).count());
  return request;
}

void deliver(proto::StoreAnswer& answer, StoreCall& call) {
  if (answer.timed_out()) throw StoreTimeout(answer.error());
  if (answer.has_error()) throw StoreError(answer.error());
  call.number = answer.number();
  if (call.listed != nullptr) {
    std::ranges::move(*answer.mutable_values(), std::back_inserter(*call.listed));
  } else {
    std::ranges::move(*answer.mutable_values(), call.results);
  }
}

class ZooKeeperBackend final : public detail::StoreBackend {
 public:
  ZooKeeperBackend(io::Loop& loop, coord::ZooKeeperClient& zk, std::string root,
                   const std::string& name)
      : loop_(loop), store_({loop, zk, std::move(root)}, name) {}

  void run(StoreCall& call) override {
    call.kind == Kind::kPeek ? peek(call) : run_all({&call, 1});
  }

  void run_all(std::span<StoreCall> calls) override {
    using Answers = store::ZooKeeperStore::Answers;
    std::vector<Request> requests(calls.size());
    std::ranges::transform(calls, requests.begin(), request_of);
    const auto promise = std::make_shared<std::promise<Answers>>();
    std::future<Answers> answered = promise->get_future();
    loop_.post([this, &requests, promise] {
      store_.submit(std::move(requests),
                    [promise](Answers answers) { promise->set_value(std::move(answers)); });
    });
    Answers answers = answered.get();
    for (size_t i = 0; i < calls.size(); ++i) deliver(answers[i], calls[i]);
  }

 private:
  struct WatchedKey {
    bool has_arrived = false;
    std::optional<std::string> value;
  };

  void peek(StoreCall& call) {
    std::unique_lock lock(mutex_);
    const auto found = watched_keys_.find(call.keys[0]);
    const WatchedKey& watched =
        found != watched_keys_.end() ? found->second : follow(std::string(call.keys[0]));
    if (!watched.has_arrived &&
        !arrived_.wait_for(lock, store::kCallTimeout, [&] { return watched.has_arrived; })) {
      throw StoreError(fmt::format("the store in ZooKeeper has not answered a look at {:?} in {} s",
                                   call.keys[0], to_seconds(store::kCallTimeout)));
    }
    call.number = watched.value ? 1 : 0;
    if (watched.value) *call.results = *watched.value;
  }

  WatchedKey& follow(const std::string& key) try {
    store::check_key(key);
    store::check_size("keys to peek at", watched_keys_.size() + 1, kMaxKeysPeekedAt);
    WatchedKey& watched = watched_keys_[key];
    loop_.post([this, key, &watched] {
      store_.follow(key, [this, &watched](std::optional<std::string> value) {
        const std::lock_guard lock(mutex_);
        watched = {true, std::move(value)};
        arrived_.notify_all();
      });
    });
    return watched;
  } catch (const Error& error) {
    throw StoreError(error.what());
  }

  io::Loop& loop_;
  store::ZooKeeperStore store_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::string, WatchedKey, std::less<>> watched_keys_;
};

}  // namespace

std::shared_ptr<detail::StoreBackend> make_memory_backend() {
  return std::make_shared<MemoryBackend>();
}

std::shared_ptr<detail::StoreBackend> make_zookeeper_backend(io::Loop& loop,
                                                             coord::ZooKeeperClient& zk,
                                                             std::string root,
                                                             const std::string& name) {
  return std::make_shared<ZooKeeperBackend>(loop, zk, std::move(root), name);
}

}  // namespace bsp::runtime
