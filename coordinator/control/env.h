#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "coordinator/control/zookeeper_client.h"
#include "coordinator/events/event.h"
#include "io/base/error.h"
#include "io/base/loop.h"
#include "io/net/link.h"
#include "io/net/secret.h"
#include "io/storage/storage.h"

namespace bsp::coord {

// An event loop, with the thread pool and the network whose callbacks run on it.
struct LoopContext {
  io::Loop& loop;
  io::Executor& pool;
  io::Network& network;
};

// All the I/O of a master or a worker. It is real in bsp-run, and a model in the simulator.
struct Env {
  proto::Member member;
  std::string root;  // The path of the run's znode.
  io::Secret secret;
  // ZooKeeper and heartbeats. It never runs app code, so slow code cannot make a process look dead.
  LoopContext control;
  // Carries the steps, and calls the app.
  LoopContext data;
  ZooKeeperClient& zk;  // On the control loop.
  io::Storage& storage;
  EventSink& events;
  // Ends the process. It may be called from either loop.
  std::function<void(const Error&)> exit;
  std::function<uint64_t()> resident_bytes = [] { return uint64_t{0}; };
  // The step that the data loop was last at, for other threads and for the log.
  std::atomic<uint64_t> step = 0;
};

}  // namespace bsp::coord
