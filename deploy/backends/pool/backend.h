#pragma once

#include <map>
#include <string>
#include <vector>

#include "deploy/backends/local/backend.h"
#include "deploy/backends/pool/registry.h"

namespace bsp::deploy {

inline constexpr char kPool[] = "pool";

// A job on a pool is a local job whose workers run in the slots of the pool's agents.
class PoolBackend final : public LocalBackend {
 public:
  PoolBackend();
  void check(const JobRequest& request) const override;
  Outcome run(LaunchContext& context) const override;
};

namespace pool {

// The options that go with --on pool.
struct JobOptions {
  // `secret_file` is --secret-file, which stands in for --pool-secret. Throws Error.
  static JobOptions parse(const BackendSettings& settings, const std::string& zk,
                          const std::string& secret_file);

  Access access;
  std::string user;
  int32_t priority = 0;
  std::vector<std::string> labels;
  std::map<std::string, std::string> environment;
  Duration queue_timeout = 24h;
};

// `bsp-run status --on pool`: the agents, their slots and their queues. Throws Error.
std::string describe_pool(const Access& access, bool wants_json);

// Both throw std::invalid_argument.
std::string parse_name(const std::string& text);
std::string parse_label(const std::string& text);

}  // namespace pool
}  // namespace bsp::deploy
