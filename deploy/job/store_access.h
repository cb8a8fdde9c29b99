// What `bsp-run store` does to a job, from a launcher's machine or a steward.
#pragma once

#include <string>

#include "deploy/job/run_client.h"
#include "proto/store.pb.h"

namespace bsp::deploy {

coord::Task<> call_store(RunClient& client, proto::StoreRequest request,
                         proto::StoreAnswer* answer);

// A request as the text of an order for a steward.
class StoreOrder {
 public:
  explicit StoreOrder(const proto::StoreRequest& request);

  std::string text() const;
  proto::StoreAnswer open(const std::string& answer) const;

  // At the steward. Returns what open() takes.
  static coord::Task<std::string> carry_out(RunClient& client, std::string text);

 private:
  proto::StoreOrder order_;
};

}  // namespace bsp::deploy
