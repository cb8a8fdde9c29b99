#pragma once

#include "deploy/backends/local/backend.h"

namespace bsp::deploy {

inline constexpr char kPool[] = "pool";

// A job on a pool is a local job whose workers run in the slots of the pool's agents.
class PoolBackend final : public LocalBackend {
 public:
  PoolBackend();
  void check(const JobRequest& request) const override;
  Outcome run(LaunchContext& context) const override;
};

}  // namespace bsp::deploy
