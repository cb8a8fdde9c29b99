#include "coordinator/protocol/outbox.h"

#include <algorithm>

#include "coordinator/protocol/slicing.h"
#include "io/error.h"

namespace bsp::coord {

void Outbox::open(const proto::Round& round) {
  discard();
  for (auto& [node, answer] : kept_) {
    if (answer.use_count() == 1) job_.recycle(std::move(*answer));
  }
  kept_.clear();
  combines_ = job_.shape().combines_in(round.phase());
  keeps_ = round.holds();
}

void Outbox::add(Range node, AnswerPtr answer) {
  held_.add(node);
  if (!combines_) return encode(node, std::move(answer));
  tree_.add(node, std::move(answer),
            [this](AnswerPtr& into, AnswerPtr next) { job_.combine(*into, std::move(next)); });
}

io::Payload Outbox::take(proto::Result& result) {
  tree_.drain([this](Range node, AnswerPtr answer) { encode(node, std::move(answer)); });
  result = result_;
  discard();
  return bytes_.payload();
}

void Outbox::discard() {
  tree_.drain([this](Range, AnswerPtr answer) { job_.recycle(std::move(answer)); });
  held_.clear();
  result_.Clear();
}

void Outbox::encode(Range node, AnswerPtr answer) {
  io::Buffer& bytes = result_.sizes().empty() ? bytes_.start() : bytes_.current();
  const size_t before = bytes.size();
  uint64_t array_bytes = 0;
  if (keeps_) {
    for (const std::string_view array : job_.arrays(*answer)) {
      result_.add_array_sizes(array.size());
      array_bytes += array.size();
    }
  }
  const bool head_only = array_bytes >= kSmallestSliced;
  if (head_only) result_.set_has_heads(true);
  job_.encode(*answer, bytes, /*with_arrays=*/!head_only);
  result_.add_nodes(node.begin);
  result_.add_nodes(node.end);
  result_.add_sizes(bytes.size() - before);
  if (!keeps_) return job_.recycle(std::move(answer));
  kept_.emplace_back(node, std::make_shared<AnswerPtr>(std::move(answer)));
}

std::vector<io::Payload> Outbox::kept_arrays(Range node) const {
  const auto kept = std::ranges::find(kept_, node, [](const auto& entry) { return entry.first; });
  BSP_CHECK(kept != kept_.end());
  std::vector<io::Payload> arrays;
  for (const std::string_view array : job_.arrays(**kept->second))
    arrays.emplace_back(array, kept->second);
  return arrays;
}

}  // namespace bsp::coord
