#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/control/zookeeper_client.h"
#include "proto/store.pb.h"

namespace bsp::coord::store {

// A writer's copy of some keys. It may be stale: ZooKeeper checks each version that is used.
struct KeyCache {
  struct Key {
    std::optional<std::string> value;
    int32_t version = 0;  // Never above the true one.
  };

  int32_t deletions = 0;
  std::unordered_map<std::string, Key> keys;
};

// Requests that change the store, as one `multi` that succeeds only if their answers are right.
class Transaction {
 public:
  // It updates the cache as if it had succeeded. The cache must hold every key that it uses.
  Transaction(KeyCache& cache, bool is_full) : cache_(cache), is_full_(is_full) {}

  proto::StoreAnswer apply(const proto::StoreRequest& request);
  // The approximate size of the `multi`.
  size_t bytes() const { return bytes_; }
  // By how much it changes the store's footprint.
  int64_t growth() const;
  void append_ops(std::vector<Op>& ops);

 private:
  struct Use {
    KeyCache::Key* key;
    bool was_present;
    int64_t footprint_before;
    bool is_changed = false;
    size_t bytes = 0;
  };

  Use& use(const std::string& key);
  void note_change(Use& use);
  void change(const proto::StoreRequest& request, proto::StoreAnswer& answer);

  KeyCache& cache_;
  const bool is_full_;
  std::map<std::string, Use> uses_;
  size_t bytes_ = 0;
};

}  // namespace bsp::coord::store
