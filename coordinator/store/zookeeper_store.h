#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/store/writer.h"

namespace bsp::coord::store {

// How long a call may go unanswered beyond its own timeout: enough for ZooKeeper's election.
inline constexpr Duration kCallTimeout = 30s;

// One client of a run's store, on the ZooKeeper client's loop. Its calls are linearisable. Calls
// that queue up, from any number of callers, go to ZooKeeper together. It does nothing until it is
// called.
class ZooKeeperStore {
 public:
  using Answers = std::vector<proto::StoreAnswer>;

  // No other client of the run may ever have that name.
  ZooKeeperStore(Znodes run, const std::string& name, Duration call_timeout = kCallTimeout);

  // They take effect in order, except for any that has to wait for a key. `done` always comes.
  void submit(std::vector<proto::StoreRequest> requests, std::function<void(Answers)> done);
  // Calls back with the key's value now, and soon after each change.
  void follow(const std::string& key,
              const std::function<void(std::optional<std::string>)>& on_value);
  // Leaves nothing of this client behind, once every call is answered.
  Task<> retire() { return writer_.retire(); }

 private:
  // The requests of one submit().
  struct Group {
    std::vector<proto::StoreRequest> requests;
    Answers answers;
    std::vector<bool> is_answered;
    size_t awaited = 0;
    size_t awaited_at_last_check = 0;
    Time began{};
    std::function<void(Answers)> done;  // Null once it is called.
    std::unique_ptr<io::Timer> overdue;
  };
  struct Call {
    const proto::StoreRequest& request() const { return group->requests[index]; }

    std::shared_ptr<Group> group;
    size_t index;
  };
  struct Waiter {
    Call call;
    std::unique_ptr<io::Timer> timeout;
  };

  Task<> serve();
  std::vector<Call> take_reads_or_writes();
  Task<> serve_reads(std::vector<Call> calls);
  Task<> serve_writes(std::vector<Call> calls);
  void enqueue(Call call);
  void answer(const Call& call, proto::StoreAnswer answer);
  void on_overdue(const std::shared_ptr<Group>& group);
  void await_key(Call call, const std::string& key);
  void wake(const std::string& key);
  void watch_for_the_end();

  Znodes run_;
  const Duration call_timeout_;
  Writer writer_;
  std::deque<Call> queue_;
  std::map<std::string, std::map<uint64_t, Waiter>> waiters_;  // By key, while it is watched.
  uint64_t waits_ = 0;
  bool watches_for_the_end_ = false;
  Signal work_;
  io::Lifetime lifetime_;
  std::optional<Fiber> server_;
};

}  // namespace bsp::coord::store
