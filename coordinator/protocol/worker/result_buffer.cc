#include "coordinator/protocol/worker/result_buffer.h"

#include <algorithm>

#include "coordinator/protocol/transfer/peers.h"
#include "io/base/error.h"

namespace bsp::coord {

void ResultBuffer::open(const proto::Round& round) {
  discard();
  for (Kept& kept : kept_) {
    if (kept.answer.use_count() == 1) app_.recycle(std::move(*kept.answer));
  }
  results_taken_ = 0;
  kept_.clear();
  combines_ = app_.shape().combines_in(round.phase());
  keeps_arrays_ = round.keeps_arrays();
}

void ResultBuffer::add(Range node, AnswerPtr answer) {
  held_.add(node);
  if (!combines_) return encode(node, std::move(answer));
  tree_.add(node, std::move(answer),
            [this](AnswerPtr& into, AnswerPtr next) { app_.combine(*into, std::move(next)); });
}

void ResultBuffer::take_accumulator(Accumulator& accumulator) {
  if (waiting_ == 0) return;
  std::swap(accumulator, accumulators_[--waiting_]);
  held_.remove(accumulator.partitions);
}

void ResultBuffer::put_accumulator(Accumulator& accumulator) {
  held_.add(accumulator.partitions);
  if (waiting_ == accumulators_.size()) accumulators_.emplace_back();
  std::swap(accumulator, accumulators_[waiting_++]);
}

io::Payload ResultBuffer::take(proto::Result& result) {
  if (waiting_ > 0) encode_accumulators();
  tree_.drain([this](Range node, AnswerPtr answer) { encode(node, std::move(answer)); });
  result = result_;
  if (keeps_arrays_) result.set_number(results_taken_++);
  discard();
  return bytes_.payload();
}

void ResultBuffer::discard() {
  tree_.drain([this](Range, AnswerPtr answer) { app_.recycle(std::move(answer)); });
  while (waiting_ > 0) app_.recycle(std::move(accumulators_[--waiting_].answer));
  held_.clear();
  result_.Clear();
}

void ResultBuffer::encode_accumulators() {
  AnswerPtr total = std::move(accumulators_[--waiting_].answer);
  while (waiting_ > 0) app_.combine(*total, std::move(accumulators_[--waiting_].answer));
  result_.set_is_accumulated(true);
  for (Range rest : held_.runs()) {
    while (rest.size() > 0) {
      const Range node = first_tree_node(rest, app_.shape().partitions);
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
  if (keeps_arrays_) {
    for (const std::string_view array : app_.arrays(*answer)) {
      result_.add_array_sizes(array.size());
      array_bytes += array.size();
    }
  }
  const bool omits_arrays = array_bytes >= kMinSlicedBytes;
  if (omits_arrays) result_.set_omits_arrays(true);
  app_.encode(*answer, bytes, /*with_arrays=*/!omits_arrays);
  list(node, bytes.size() - before);
  if (!keeps_arrays_) return app_.recycle(std::move(answer));
  kept_.push_back({node, results_taken_, std::make_shared<AnswerPtr>(std::move(answer))});
}

std::vector<io::Payload> ResultBuffer::kept_arrays(Range node, uint32_t result) const {
  // The newest, since an earlier one was never sent if its result could not be finished.
  const auto kept = std::find_if(kept_.rbegin(), kept_.rend(), [&](const Kept& each) {
    return each.node == node && each.result == result;
  });
  BSP_CHECK(kept != kept_.rend());
  std::vector<io::Payload> arrays;
  for (const std::string_view array : app_.arrays(**kept->answer))
    arrays.emplace_back(array, kept->answer);
  return arrays;
}

}  // namespace bsp::coord
