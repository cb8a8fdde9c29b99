#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/store/layout.h"
#include "coordinator/store/size_estimate.h"
#include "coordinator/store/transaction.h"

namespace bsp::coord::store {

// One client's changes to the store, each applied exactly once.
//
// Every transaction also sets the writer's receipt, at a known version, to its own number. So
// those that are sent together land in order or not at all, and after a lost reply the receipt
// tells how many have.
class Writer {
 public:
  // No other writer of the run may ever have that name.
  Writer(RunZnodes& run, const std::string& name);

  // Applies the first few requests, and returns their answers: none if another writer was faster.
  // One call at a time.
  Task<std::vector<proto::StoreAnswer>> write(std::vector<const proto::StoreRequest*> requests);
  // Removes the receipt, while no write() runs.
  Task<> retire();

 private:
  Task<> create_receipt();
  Task<> look_for_room();
  Task<> fill_cache(const std::vector<const proto::StoreRequest*>& requests);
  // True if it has looked for that many keys, and found none.
  Task<bool> learn(const std::vector<const proto::StoreRequest*>& requests, size_t most_keys);
  bool knows_keys_of(const proto::StoreRequest& request) const;
  Task<std::vector<proto::StoreAnswer>> attempt(
      const std::vector<const proto::StoreRequest*>& requests, size_t most_transactions);
  Task<size_t> settle(size_t sent);
  Duration backoff();

  RunZnodes& run_;
  const std::string receipt_;
  std::optional<int32_t> version_;  // Of the receipt.
  uint64_t transactions_ = 0;
  size_t unsettled_ = 0;  // Transactions whose fate an error has left unknown.
  KeyCache cache_;
  size_t cached_bytes_ = 0;
  int conflicts_ = 0;  // In a row.
  uint64_t random_;
  SizeEstimate size_estimate_{random_};
};

}  // namespace bsp::coord::store
