// A pool as ZooKeeper knows it: a name that belongs to one secret, and its live agents.
#pragma once

#include <map>
#include <string>

#include "deploy/job/run_client.h"
#include "io/uv/tcp_network.h"
#include "proto/pool.pb.h"

namespace bsp::deploy::pool {

namespace wire = proto::pool;

// The version of pool.proto. An agent serves only launchers with its own.
inline constexpr uint32_t kProtocol = 2;

// Of a job's plugin, which is sent to each agent.
inline constexpr size_t kLargestLibrary = size_t{64} << 20;

// How to find a pool, and the right to use it.
struct Access {
  std::string zk;
  std::string name = "default";
  std::string secret_file;
};

// The tasks throw Error if the name is another secret's.
class Registry {
 public:
  using Agents = std::map<std::string, wire::Registration>;  // By id.

  Registry(io::UvLoop& loop, const Access& access);

  RunClient& client() { return client_; }
  // Both keys are one agent's alone, so its successor on the same port is not taken for it.
  std::string link_key(const std::string& agent) const;
  std::string setup_key(const std::string& agent) const;

  // It never ends: the registration is made again whenever the session has expired.
  coord::Task<> stay_registered(wire::Registration agent, io::Callback on_registered);
  // Brings `agents` up to date. `changed` is notified when another has registered.
  // It adds at most `most`, picked at random. False if there is no such pool.
  coord::Task<bool> read(Agents* agents, coord::Signal* changed = nullptr, size_t most = SIZE_MAX);

 private:
  coord::Task<bool> exists(coord::Signal* changed);
  coord::Task<> read_each(std::vector<std::string> ids, Agents* agents);
  std::string registration_key() const { return client_.secret().seal("pool " + name_); }

  std::string name_;
  RunClient client_;
  const std::string& root_ = client_.job_name();
};

// "node7:40213", for people.
std::string name_of(const wire::Registration& agent);

}  // namespace bsp::deploy::pool
