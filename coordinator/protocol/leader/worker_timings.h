#pragma once

#include <array>
#include <map>
#include <vector>

#include "coordinator/protocol/ids.h"
#include "proto/wire.pb.h"

namespace bsp::coord {

// What the workers have reported of their usage in this epoch: their time, their memory, and how
// long each partition takes.
class WorkerTimings {
 public:
  explicit WorkerTimings(uint32_t partitions) : timings_(partitions) {}

  void add(WorkerId from, const proto::Usage& usage);
  void remove(WorkerId id) { workers_.erase(id); }
  // Completes the workers that `status` lists, and adds the partitions.
  void describe(proto::JobStatus& status) const;

 private:
  struct Timings {
    void add(int64_t microseconds);
    // Without the longest few, which may have met a frozen process or have restored a cache.
    double mean_us() const;

    int64_t sum_us = 0;
    std::array<int64_t, 4> longest_us{};  // The longest first.
    uint64_t count = 0;
    WorkerId worker;
  };

  std::map<WorkerId, proto::JobStatus::Worker> workers_;
  std::vector<Timings> timings_;
};

}  // namespace bsp::coord
