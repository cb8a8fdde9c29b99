#pragma once

#include <vector>

#include "coordinator/store/layout.h"

namespace bsp::coord::store {

// How much a store in ZooKeeper holds, as one writer knows it.
//
// A number that all writers changed would make all their transactions conflict. So each adds up
// its own growth, and whenever that passes a notch raises a znode's version, whatever it is.
class Gauge {
 public:
  // Writers start anywhere between two notches, so that many small ones add up too.
  explicit Gauge(uint64_t dice);

  bool is_full() const;

  // Returns the place to give to read().
  static size_t ask(Burst& burst);
  void read(Burst& burst, size_t place);

  // For each transaction that is sent.
  void enter(int64_t growth, std::vector<Op>& ops);
  bool has_entered_notches() const { return has_entered_notches_; }
  // Only so many of those have landed.
  void keep(size_t landed);

 private:
  int64_t notches_ = 0;
  bool has_entered_notches_ = false;
  std::vector<int64_t> rests_;  // Past the last notch: now, and after each transaction under way.
};

}  // namespace bsp::coord::store
