// The two back ends of a bsp::Store.
#pragma once

#include <memory>
#include <string>

#include "bsp/detail/store_call.h"
#include "coordinator/control/zookeeper_client.h"

namespace bsp::runtime {

std::shared_ptr<detail::StoreBackend> make_memory_backend();

// For every thread but the loop's. `root` is the run's, and no other client of it may ever have
// that name. It costs nothing until it is called, and must be destroyed while the loop is at rest.
std::shared_ptr<detail::StoreBackend> make_zookeeper_backend(io::Loop& loop,
                                                             coord::ZooKeeperClient& zk,
                                                             std::string root,
                                                             const std::string& name);

}  // namespace bsp::runtime
