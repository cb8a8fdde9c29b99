#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/store/transaction.h"
#include "coordinator/store/znode_access.h"

namespace bsp::coord::store {

// How much a store in ZooKeeper holds, as one writer knows it.
//
// If all writers changed one number, all their transactions would conflict. So each writer adds up
// its own growth, and sets a znode, at any version, for each whole unit. The znode's version then
// counts the units.
class SizeEstimate {
 public:
  // Each writer starts at a random fraction of a unit, so that many small writers add up too.
  explicit SizeEstimate(uint64_t random);

  bool is_full() const;

  // Returns the index to give to read().
  static size_t send_read(CallBatch& batch);
  void read(CallBatch& batch, size_t index);

  // Adds to a transaction the writes that record its growth.
  void add_growth(int64_t growth, std::vector<Op>& ops);
  bool has_added_units() const { return has_added_units_; }
  // Keeps the growth of the first `landed` transactions since the last call.
  void confirm(size_t landed);

 private:
  int64_t units_ = 0;
  bool has_added_units_ = false;
  std::vector<int64_t> remainders_;  // Bytes past the last unit: now, and after each transaction.
};

// One client's changes to the store, each applied exactly once.
//
// Every transaction also sets the writer's receipt, at a known version, to its own number. So
// those that are sent together land in order or not at all, and after a lost reply the receipt
// tells how many have.
class Writer {
 public:
  // No other writer of the run may ever have that name.
  Writer(Znodes& run, const std::string& name);

  // Applies the first few requests, and returns their answers: none if another writer was faster.
  // One call at a time.
  Task<std::vector<proto::StoreAnswer>> write(std::vector<const proto::StoreRequest*> requests);
  // Removes the receipt, while no write() runs.
  Task<> retire();

 private:
  Task<> create_receipt();
  Task<> refresh_size();
  Task<> fill_cache(const std::vector<const proto::StoreRequest*>& requests);
  // Reads keys into the cache. True if it has read that many, and none of them exists.
  Task<bool> fetch_keys(const std::vector<const proto::StoreRequest*>& requests, size_t max_keys);
  bool has_cached_keys_of(const proto::StoreRequest& request) const;
  Task<std::vector<proto::StoreAnswer>> attempt(
      const std::vector<const proto::StoreRequest*>& requests, size_t max_transactions);
  Task<size_t> count_landed(size_t sent);
  Duration backoff();

  Znodes& run_;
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
