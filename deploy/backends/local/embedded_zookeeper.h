#pragma once

#include <string>

#include "coordinator/control/task.h"
#include "deploy/process/child.h"
#include "io/uv/uv_loop.h"

namespace bsp::deploy {

class JobFolder;

// The real ZooKeeper server, on loopback, with its data in one folder.
class EmbeddedZooKeeper {
 public:
  // Throws Error if the server is not installed.
  explicit EmbeddedZooKeeper(std::string folder);

  std::string address() const;
  // Each time it is run, the server has the same address and data.
  Command command() const;
  // Call it once the server is started. It listens before it has its database, and never answers a
  // client that comes in between. After `limit`, a client must take that chance.
  coord::Task<> await_database(io::UvLoop& loop, Duration limit = 600ms) const;
  // For a server that does not start.
  std::string advice() const;
  // Removes the logs and snapshots that it no longer needs. Its own purge runs hourly at best.
  void purge() const;

 private:
  std::string folder_;
  std::string classpath_;
  // Bound but not listening: it keeps the port ours while the server is down.
  io::Descriptor reservation_;
  uint16_t port_ = 0;
};

// The job's own server, if it has one. The folder gets its new address.
std::optional<EmbeddedZooKeeper> embed_if_needed(const JobFolder& folder);

}  // namespace bsp::deploy
