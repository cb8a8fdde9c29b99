#pragma once

#include <memory>
#include <string>

#include "bsp/store.h"
#include "coordinator/control/zookeeper_client.h"

namespace bsp::test {

// The writes that make an empty store under `root`.
std::vector<coord::Op> creation_of_store(const std::string& root);

// Stores on a real ZooKeeper server, which it starts.
class RealStores {
 public:
  RealStores();
  ~RealStores();

  std::string address() const;
  // Returns the name of an empty store.
  std::string make();
  // As another process would: with a session of its own. It lasts as long as this.
  Store connect(const std::string& name, const std::string& password = "ours");

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace bsp::test
