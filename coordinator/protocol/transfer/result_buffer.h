#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "coordinator/protocol/combine_tree.h"
#include "coordinator/protocol/job.h"

namespace bsp::coord {

// A worker's finished answers, until they leave as one RESULT. In a round that holds arrays, it
// keeps those answers until the next.
class ResultBuffer {
 public:
  // In a round that accumulates: one answer for any set of partitions.
  struct Pool {
    PartitionSet partitions;
    AnswerPtr answer;
  };

  explicit ResultBuffer(WorkerJob& job) : job_(job), tree_(job.shape().partitions) {}

  void open(const proto::Round& round);
  void add(Range node, AnswerPtr answer);
  // Moves a pool that waits here, if any does, into `pool`, for a thread to add to.
  void lend(Pool& pool);
  void give_back(Pool& pool);
  // Describes the answers in `result`, and returns their bytes.
  io::Payload take(proto::Result& result);
  // Forgets what has not left.
  void discard();

  const PartitionSet& held() const { return held_; }
  size_t bytes_encoded() const { return result_.sizes().empty() ? 0 : bytes_.payload().size(); }
  // Of a node that has left in this round, in the result of that number.
  std::vector<io::Payload> kept_arrays(Range node, uint32_t result) const;

 private:
  struct Kept {
    Range node;
    uint32_t result;
    std::shared_ptr<AnswerPtr> answer;  // Shared with the links that are sending its slices.
  };

  void encode(Range node, AnswerPtr answer);
  void encode_pools();
  void list(Range node, size_t bytes);

  WorkerJob& job_;
  bool combines_ = false;
  bool keeps_ = false;
  CombineTree<AnswerPtr> tree_;
  std::vector<Pool> pools_;  // Those past `waiting_pools_` only keep their memory.
  size_t waiting_pools_ = 0;
  PartitionSet held_;
  proto::Result result_;
  io::PayloadMaker bytes_;
  uint32_t results_taken_ = 0;
  std::vector<Kept> kept_;
};

}  // namespace bsp::coord
