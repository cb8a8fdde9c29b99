// For the benchmark. Both print a name and the seconds for each call, a line.
//   store_speed memory KEYS VALUE_BYTES CALLS
//   store_speed zookeeper KEYS VALUE_BYTES      Ours and the bare C client, in turns on one server.
#include <zookeeper/zookeeper.h>

#include <csignal>
#include <iostream>
#include <latch>
#include <map>

#include "io/base/error.h"
#include "runtime/store/make_store.h"
#include "tests/bench/peers/store_loop.h"
#include "tests/store/real_store.h"

namespace bsp::test {
namespace {

// The first rounds warm the server up.
constexpr int kRounds = 5;

void time_memory(size_t keys, size_t value_size, size_t calls) {
  const Store store(runtime::make_memory_backend());
  time_store<std::string>(
      keys, value_size, calls,
      [&](const std::string& key, const std::string& value) { store.set(key, value); },
      [&](const std::string& key) { return store.get(key); },
      [&](const std::string& key, int64_t amount) { return store.add(key, amount); },
      [&](const std::string& key, const std::string& expected, const std::string& desired) {
        return store.compare_set(key, expected, desired);
      });
}

// One asynchronous call for each key, all sent before the first reply is awaited.
class BareClient {
 public:
  explicit BareClient(const std::string& address)
      : handle_(zookeeper_init(address.c_str(), nullptr, 30000, nullptr, nullptr, 0)) {}
  ~BareClient() { zookeeper_close(handle_); }

  void run(const std::string& verb, const Store::Strings& paths, const std::string& value) {
    std::latch left(std::ssize(paths));
    const int size = static_cast<int>(value.size());
    for (const std::string& path : paths) {
      if (verb == "create") {
        zoo_acreate(
            handle_, path.c_str(), value.data(), size, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT,
            [](int code, const char*, const void* to) { arrive(code, to); }, &left);
      } else if (verb == "set") {
        zoo_aset(
            handle_, path.c_str(), value.data(), size, -1,
            [](int code, const Stat*, const void* to) { arrive(code, to); }, &left);
      } else {
        zoo_aget(
            handle_, path.c_str(), 0,
            [](int code, const char*, int, const Stat*, const void* to) { arrive(code, to); },
            &left);
      }
    }
    left.wait();
  }

 private:
  static void arrive(int code, const void* latch) {
    BSP_CHECK(code == ZOK);
    static_cast<std::latch*>(const_cast<void*>(latch))->count_down();
  }

  zhandle_t* handle_;
};

void run_ours(const Store& store, const std::string& verb, const Store::Strings& keys,
              const std::string& value) {
  Store::Pipeline calls = store.pipeline();
  for (const std::string& key : keys) {
    verb == "get" ? calls.get(key) : verb == "add" ? calls.add(key, 1) : calls.set(key, value);
  }
  const Store::Strings results = calls.run();
  BSP_CHECK(verb != "get" || results.back() == value);
}

void time_zookeeper(size_t key_count, size_t value_size) {
  RealStores stores;
  const std::string name = stores.make();
  const Store store = stores.connect(name);
  BareClient bare(stores.address());
  const std::string value(value_size, '1');
  std::map<std::string, double> least;
  const auto time = [&](const std::string& what, auto call) {
    const auto began = std::chrono::steady_clock::now();
    call();
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began;
    double& best = least.try_emplace(what, 1e9).first->second;
    best = std::min(best, spent.count() / static_cast<double>(key_count));
  };
  for (int round = 0; round < kRounds; ++round) {
    Store::Strings keys;
    for (size_t i = 0; i < key_count; ++i)
      keys.push_back("/round-" + std::to_string(round) + "-rank-" + std::to_string(i));
    for (const std::string verb : {"create", "set", "get"}) {
      time("bare-" + verb, [&] { bare.run(verb, keys, value); });
      time(verb, [&] { run_ours(store, verb, keys, value); });
    }
    const Store other = stores.connect(name);
    other.check({});
    time("set-unseen", [&] { run_ours(other, "set", keys, value); });
    run_ours(other, "set", keys, "0");
    time("add", [&] { run_ours(other, "add", keys, ""); });
  }
  for (const auto& [what, seconds] : least) std::cout << what << ' ' << seconds << '\n';
}

}  // namespace
}  // namespace bsp::test

int main(int, char** argv) try {
  std::signal(SIGPIPE, SIG_IGN);
  if (std::string(argv[1]) == "memory") {
    bsp::test::time_memory(std::stoull(argv[2]), std::stoull(argv[3]), std::stoull(argv[4]));
  } else {
    bsp::test::time_zookeeper(std::stoull(argv[2]), std::stoull(argv[3]));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
