// The two back ends of a bsp::Store.
#pragma once

#include <memory>
#include <string>

#include "bsp/detail/store_call.h"
#include "coordinator/control/zookeeper_client.h"

namespace bsp::runtime {

std::shared_ptr<detail::StoreBackend> make_memory_backend();

// Any thread but the loop's may call it. `root` is the run's znode, and `name` must be unique among
// its clients. It costs nothing until it is called. Destroy it while the loop is not running.
std::shared_ptr<detail::StoreBackend> make_zookeeper_backend(io::Loop& loop,
                                                             coord::ZooKeeperClient& zk,
                                                             std::string root,
                                                             const std::string& name);

}  // namespace bsp::runtime
