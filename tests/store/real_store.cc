#include "tests/store/real_store.h"

#include <future>
#include <list>
#include <thread>

#include "coordinator/control/znodes.h"
#include "coordinator/zookeeper/native_client.h"
#include "deploy/backends/local/embedded_zookeeper.h"
#include "io/base/error.h"
#include "io/base/temporary_folder.h"
#include "io/base/thread_pool.h"
#include "runtime/store/make_store.h"

namespace bsp::test {

using coord::Op;

std::vector<Op> creation_of_store(const std::string& root) {
  namespace store = coord::store;
  std::vector<Op> changes{Op::create(root)};
  for (const char* name :
       {store::kKeysNode, store::kWritersNode, store::kGrownNode, store::kShrunkNode})
    changes.push_back(Op::create(root + "/" + name));
  return changes;
}

struct RealStores::Parts {
  coord::ZooKeeperClient& add_zk_client(const std::string& password) {
    return zk_clients.emplace_back(
        loop, pool,
        coord::NativeZooKeeperClient::Options{server.address(), "bsp:" + password, 900ms});
  }

  io::TemporaryFolder folder;
  io::UvLoop loop;
  io::ThreadPool pool{loop, 1};
  deploy::EmbeddedZooKeeper server{folder.path()};
  deploy::Child process{loop, server.command(), {.exited = [](int) {}}};
  std::list<coord::NativeZooKeeperClient> zk_clients;
  std::vector<std::shared_ptr<detail::StoreBackend>> clients;
  int stores = 0;
  std::jthread thread;
};

RealStores::RealStores() : parts_(std::make_unique<Parts>()) {
  parts_->add_zk_client("ours");
  parts_->thread = std::jthread([this] { parts_->loop.run(); });
}

RealStores::~RealStores() { parts_->loop.stop(); }

std::string RealStores::address() const { return parts_->server.address(); }

std::string RealStores::make() {
  std::string name = "/run-" + std::to_string(++parts_->stores);
  const auto made = std::make_shared<std::promise<bool>>();
  parts_->loop.post([this, name, made] {
    parts_->zk_clients.front().write(creation_of_store(name), [made](const coord::Reply& reply) {
      made->set_value(reply.ok());
    });
  });
  BSP_CHECK(made->get_future().get());
  return name;
}

Store RealStores::connect(const std::string& name, const std::string& password) {
  const auto connected = std::make_shared<std::promise<Store>>();
  parts_->loop.post([&, connected] {
    auto& clients = parts_->clients;
    clients.push_back(runtime::make_zookeeper_backend(parts_->loop, parts_->add_zk_client(password),
                                                      name, std::to_string(clients.size())));
    connected->set_value(Store({std::shared_ptr<void>(), clients.back().get()}));
  });
  return connected->get_future().get();
}

}  // namespace bsp::test
