// store_tool race SERVERS...   One client for each. Checks histories until standard input ends.
// store_tool memory|zookeeper  Answers the calls on standard input, as hash_store.py does.
#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <iostream>
#include <list>
#include <sstream>

#include "coordinator/zookeeper/native_client.h"
#include "io/base/crypto.h"
#include "io/base/thread_pool.h"
#include "io/net/secret.h"
#include "io/uv/uv_loop.h"
#include "runtime/store/make_store.h"
#include "tests/store/history.h"
#include "tests/store/real_store.h"

namespace bsp::test {
namespace {

using Strings = Store::Strings;

int check_histories(const Strings& servers) {
  io::UvLoop loop;
  io::ThreadPool pool(loop, 2);
  const auto turn = [&loop] { uv_run(loop.uv(), UV_RUN_ONCE); };
  const std::string root = "/store-" + io::to_hex(io::random_bytes(8));
  std::list<coord::NativeZooKeeperClient> zk_clients;
  Clients clients;
  int losses = 0;
  for (const std::string& address : servers) {
    zk_clients.emplace_back(loop, pool,
                            coord::NativeZooKeeperClient::Options{address, "bsp:ours", 1s});
    zk_clients.back().on_connection_change([&losses](bool is_up) { losses += is_up ? 0 : 1; });
    clients.push_back(std::make_unique<coord::store::ZooKeeperStore>(
        coord::Znodes(loop, zk_clients.back(), root), std::to_string(clients.size())));
  }
  for (bool is_made = false; !is_made;) {
    std::optional<coord::Reply> reply;
    zk_clients.front().write(creation_of_store(root),
                             [&](const coord::Reply& given) { reply = given; });
    while (!reply) turn();
    is_made = reply->code != coord::Reply::Code::kLost;
  }
  pollfd input{0, POLLIN};
  for (uint64_t seed = 0; poll(&input, 1, 0) == 0; ++seed) {
    const History history = race(clients, seed, turn);
    if (!is_linearisable(history)) {
      fmt::print(stderr, "not linearisable:\n{}", to_text(history));
      return 1;
    }
    std::cout << seed + 1 << " histories, " << losses << " connections lost" << '\n' << std::flush;
  }
  return 0;
}

Strings answer(const Store& store, const std::string& verb, const Strings& words) {
  const auto number = [](int64_t value) { return Strings{std::to_string(value)}; };
  const auto middle = words.begin() + std::ssize(words) / 2;
  if (verb == "get") return {store.get(words[0])};
  if (verb == "add") return number(store.add(words[0], std::stoll(words[1])));
  if (verb == "compare_set") return {store.compare_set(words[0], words[1], words[2])};
  if (verb == "delete_key") return number(store.delete_key(words[0]) ? 1 : 0);
  if (verb == "check") return number(store.check(words) ? 1 : 0);
  if (verb == "num_keys") return number(store.num_keys());
  if (verb == "multi_get") return store.multi_get(words);
  if (verb == "list_keys") return store.list_keys();
  if (verb == "set") store.set(words[0], words[1]);
  if (verb == "append") store.append(words[0], words[1]);
  if (verb == "multi_set") store.multi_set({words.begin(), middle}, {middle, words.end()});
  if (verb == "wait") store.wait(words);
  return {};
}

// A line is a depth of prefixes, a verb, and its arguments as x and hexadecimal digits.
void answer_lines(const Store& whole) {
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream in(line);
    int depth = 0;
    std::string verb;
    in >> depth >> verb;
    Strings words;
    for (std::string word; in >> word;) words.push_back(io::from_hex(word.substr(1)).value());
    Store store = whole.with_timeout(1ms);
    for (; depth > 0; --depth) store = store.prefixed("p");
    std::string text = "ok";
    try {
      for (const std::string& part : answer(store, verb, words)) text += " x" + io::to_hex(part);
    } catch (const StoreTimeout&) {
      text = "timeout";
    } catch (const StoreError&) {
      text = "error";
    }
    std::cout << text << '\n';
  }
}

}  // namespace
}  // namespace bsp::test

int main(int argc, char** argv) try {
  using namespace bsp::test;
  std::signal(SIGPIPE, SIG_IGN);
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "race") return check_histories({argv + 2, argv + argc});
  if (mode == "memory") {
    answer_lines(bsp::Store(bsp::runtime::make_memory_backend()));
  } else {
    RealStores stores;
    answer_lines(stores.connect(stores.make()));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
