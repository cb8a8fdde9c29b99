#include "coordinator/protocol/transfer/result_buffer.h"

#include <algorithm>

#include "coordinator/protocol/transfer/slicing.h"
#include "io/base/error.h"

namespace bsp::coord {

void ResultBuffer::open(const proto::Round& round) {
  discard();
  for (Kept& kept : kept_) {
    if (kept.answer.use_count() == 1) job_.recycle(std::move(*kept.answer));
  }
  results_taken_ = 0;
  kept_.clear();
  combines_ = job_.shape().combines_in(round.phase());
  keeps_ = round.holds();
}

void ResultBuffer::add(Range node, AnswerPtr answer) {
  held_.add(node);
  if (!combines_) return encode(node, std::move(answer));
  tree_.add(node, std::move(answer),
            [this](AnswerPtr& into, AnswerPtr next) { job_.combine(*into, std::move(next)); });
}

void ResultBuffer::lend(Pool& pool) {
  if (waiting_pools_ == 0) return;
  std::swap(pool, pools_[--waiting_pools_]);
  held_.remove(pool.partitions);
}

void ResultBuffer::give_back(Pool& pool) {
  held_.add(pool.partitions);
  if (waiting_pools_ == pools_.size()) pools_.emplace_back();
  std::swap(pool, pools_[waiting_pools_++]);
}

io::Payload ResultBuffer::take(proto::Result& result) {
  if (waiting_pools_ > 0) encode_pools();
  tree_.drain([this](Range node, AnswerPtr answer) { encode(node, std::move(answer)); });
  result = result_;
  if (keeps_) result.set_number(results_taken_++);
  discard();
  return bytes_.payload();
}

void ResultBuffer::discard() {
  tree_.drain([this](Range, AnswerPtr answer) { job_.recycle(std::move(answer)); });
  while (waiting_pools_ > 0) job_.recycle(std::move(pools_[--waiting_pools_].answer));
  held_.clear();
  result_.Clear();
}

void ResultBuffer::encode_pools() {
  AnswerPtr total = std::move(pools_[--waiting_pools_].answer);
  while (waiting_pools_ > 0) job_.combine(*total, std::move(pools_[--waiting_pools_].answer));
  result_.set_is_pooled(true);
  for (Range rest : held_.runs()) {
    while (rest.size() > 0) {
      const Range node = first_tree_node(rest, job_.shape().partitions);
      total ? encode(node, std::exchange(total, nullptr)) : list(node, 0);
      rest.begin = node.end;
    }
  }
}

void ResultBuffer::list(Range node, size_t bytes) {
  result_.add_nodes(node.begin);
  result_.add_nodes(node.end);
  result_.add_sizes(bytes);
}

void ResultBuffer::encode(Range node, AnswerPtr answer) {
  io::Buffer& bytes = result_.sizes().empty() ? bytes_.start() : bytes_.current();
  const size_t before = bytes.size();
  uint64_t array_bytes = 0;
  if (keeps_) {
    for (const std::string_view array : job_.arrays(*answer)) {
      result_.add_array_sizes(array.size());
      array_bytes += array.size();
    }
  }
  const bool head_only = array_bytes >= kMinSlicedBytes;
  if (head_only) result_.set_has_heads(true);
  job_.encode(*answer, bytes, /*with_arrays=*/!head_only);
  list(node, bytes.size() - before);
  if (!keeps_) return job_.recycle(std::move(answer));
  kept_.push_back({node, results_taken_, std::make_shared<AnswerPtr>(std::move(answer))});
}

std::vector<io::Payload> ResultBuffer::kept_arrays(Range node, uint32_t result) const {
  // The newest, since an earlier one was never sent if its result could not be finished.
  const auto kept = std::find_if(kept_.rbegin(), kept_.rend(), [&](const Kept& each) {
    return each.node == node && each.result == result;
  });
  BSP_CHECK(kept != kept_.rend());
  std::vector<io::Payload> arrays;
  for (const std::string_view array : job_.arrays(**kept->answer))
    arrays.emplace_back(array, kept->answer);
  return arrays;
}

}  // namespace bsp::coord
