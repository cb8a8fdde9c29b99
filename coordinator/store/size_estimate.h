#pragma once

#include <vector>

#include "coordinator/store/layout.h"

namespace bsp::coord::store {

// How much a store in ZooKeeper holds, as one writer knows it.
//
// A number that all writers changed would make all their transactions conflict. So each adds up
// its own growth, and whenever that passes a unit raises a znode's version, whatever it is.
class SizeEstimate {
 public:
  // Writers start anywhere between two units, so that many small ones add up too.
  explicit SizeEstimate(uint64_t random);

  bool is_full() const;

  // Returns the place to give to read().
  static size_t ask(Pipeline& pipeline);
  void read(Pipeline& pipeline, size_t place);

  // For each transaction that is sent.
  void enter(int64_t growth, std::vector<Op>& ops);
  bool has_added_units() const { return has_added_units_; }
  // Only so many of those have landed.
  void keep(size_t landed);

 private:
  int64_t units_ = 0;
  bool has_added_units_ = false;
  std::vector<int64_t> rests_;  // Past the last unit: now, and after each transaction under way.
};

}  // namespace bsp::coord::store
