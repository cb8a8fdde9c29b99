#pragma once

#include <memory>
#include <vector>

#include "coordinator/protocol/app.h"
#include "coordinator/protocol/combine_tree.h"

namespace bsp::coord {

// A worker's finished answers, until they leave as one RESULT. In a round that keeps arrays, it
// keeps those answers until the next.
class ResultBuffer {
 public:
  // In a round that accumulates: one answer for any set of partitions.
  struct Accumulator {
    PartitionSet partitions;
    AnswerPtr answer;
  };

  explicit ResultBuffer(WorkerApp& app) : app_(app), tree_(app.shape().partitions) {}

  void open(const proto::Round& round);
  void add(Range node, AnswerPtr answer);
  // Moves one that waits here, if any does, into `accumulator`, for a task to add to.
  void take_accumulator(Accumulator& accumulator);
  void put_accumulator(Accumulator& accumulator);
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
  void encode_accumulators();
  void list(Range node, size_t bytes);

  WorkerApp& app_;
  bool combines_ = false;
  bool keeps_arrays_ = false;
  CombineTree<AnswerPtr> tree_;
  std::vector<Accumulator> accumulators_;  // Those past `waiting_` only keep their memory.
  size_t waiting_ = 0;
  PartitionSet held_;
  proto::Result result_;
  io::PayloadMaker bytes_;
  uint32_t results_taken_ = 0;
  std::vector<Kept> kept_;
};

}  // namespace bsp::coord
