#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "coordinator/control/zookeeper_client.h"
#include "tests/sim/world.h"

namespace bsp::sim {

// ZooKeeper with its client. A lost connection loses replies, and its writes may land before the
// loss, long after it, or never.
class ZooKeeperModel {
 public:
  static constexpr int kHost = -1;

  struct Node {
    std::string data;
    int32_t version = 0;
    uint64_t session = 0;    // Of an ephemeral node.
    std::string credential;  // Empty: shared.
  };
  using Tree = std::map<std::string, Node>;

  class Client : public coord::ZooKeeperClient {
   public:
    virtual void disconnect() = 0;
    virtual void expire() = 0;
  };

  explicit ZooKeeperModel(World& world);

  // Its session outlives it, as that of a killed process does.
  std::shared_ptr<Client> connect(std::shared_ptr<SimLoop> loop, std::string credential);
  const Tree& tree() const { return tree_; }
  const Node* find(const std::string& path) const;
  std::vector<std::string> children(const std::string& path) const;

  // Called just before and just after each write that succeeds.
  std::function<void(const Life& writer, const std::vector<coord::Op>& ops)> before_write;
  io::Callback after_write;
  // The chance that a write costs its client the connection.
  double write_loss = 0;

 private:
  class ClientModel;

  coord::Reply::Code apply(const coord::Op& op, uint64_t session, const std::string& credential);
  coord::Reply write(const Life& writer, const std::vector<coord::Op>& ops, uint64_t session,
                     const std::string& credential);
  void end_session(uint64_t session);
  void fire(const std::string& path);

  World& world_;
  Tree tree_;
  std::multimap<std::string, io::Callback> watches_;
  uint64_t sessions_ = 0;
};

}  // namespace bsp::sim
