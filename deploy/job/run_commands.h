// What the job commands do in a run's ZooKeeper. A command does this itself for a local job, and
// asks the steward to do it on a cluster.
#pragma once

#include <string>

#include "deploy/job/run_client.h"
#include "proto/store.pb.h"

namespace bsp::deploy {

coord::Task<> scale_run(RunClient& client, uint32_t workers);
coord::Task<> cancel_run(RunClient& client);
coord::Task<> call_run_store(RunClient& client, proto::StoreRequest request,
                             proto::StoreAnswer* answer);

// Carries a store request to a steward as text, and its answer back. The answer is encrypted,
// because it passes through the cluster's logs.
class StoreRelay {
 public:
  explicit StoreRelay(const proto::StoreRequest& request);

  std::string text() const;
  proto::StoreAnswer open(const std::string& answer) const;

  // At the steward. Returns what open() takes.
  static coord::Task<std::string> carry_out(RunClient& client, std::string text);

 private:
  proto::StoreOrder order_;
};

}  // namespace bsp::deploy
