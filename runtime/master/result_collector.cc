#include "runtime/master/result_collector.h"

#include "coordinator/protocol/transfer/peers.h"

namespace bsp::runtime {

using coord::Range;
using detail::ValuePtr;

ResultCollector::ResultCollector(const LoadedApp& app)
    : app_(app.app()),
      threads_(app.environment().cores),
      waiting_(app.shape().partitions, app.environment().memory / 2, app.environment().scratch),
      ends_(app.shape().partitions),
      shared_(app.shape().partitions),
      tree_(app.shape().partitions) {}

void ResultCollector::open(bool combine, bool replaceable) {
  // The large buffers go back where the next transfer needs them.
  if (std::exchange(has_arrays_, false) && total_) app_.swap_arrays(*total_, *arrays_);
  combine_ = combine;
  replaceable_ = replaceable;
  waiting_.clear();
  if (next_ < partitions()) std::ranges::fill(shared_, nullptr);
  next_ = 0;
  tree_.drain([](Range, ValuePtr) {});
  if (total_) spare_.put(std::move(total_));
}

void ResultCollector::accept(Range node, const io::Payload& bytes) {
  const bool folds = combine_ && !replaceable_;
  const bool stays_shared = next_ == 0 && bytes && bytes.size() >= coord::kMinSlicedBytes;
  if (folds && node.begin == next_ && !stays_shared) {
    fold(node, *bytes);
    return fold_waiting();
  }
  ends_[node.begin] = node.end;
  if (folds && bytes) {
    shared_[node.begin] = bytes;
  } else {
    waiting_.put(node.begin, *bytes);
  }
}

void ResultCollector::fold_waiting() {
  while (next_ < partitions()) {
    const io::Payload shared = std::exchange(shared_[next_], nullptr);
    const auto bytes = shared ? *shared : waiting_.get(next_);
    if (!bytes) return;
    fold({next_, ends_[next_]}, *bytes);
  }
}

void ResultCollector::fold(Range node, std::string_view bytes) {
  next_ = node.end;
  ValuePtr value = tree_.take_left_of(node).value_or(nullptr);
  if (!bytes.empty() && value) {
    app_.combine_encoded(*value, bytes, *head_);
  } else if (!bytes.empty()) {
    value = new_partial();
    value->load(bytes);
  }
  add_to_tree(node, std::move(value));
}

void ResultCollector::add_to_tree(Range node, ValuePtr value) {
  tree_.add(node, std::move(value), [this](ValuePtr& into, ValuePtr next) {
    if (!into) std::swap(into, next);
    if (!next) return;
    app_.combine(*into, *next);
    spare_.put(std::move(next));
  });
}

bool ResultCollector::is_all_shared() const {
  uint32_t begin = 0;
  while (begin < partitions() && shared_[begin]) begin = ends_[begin];
  return begin == partitions();
}

void ResultCollector::fold_shared() {
  size_t count = 0;
  for (; next_ < partitions(); next_ = ends_[next_]) {
    const Range node{next_, ends_[next_]};
    io::Payload result = std::exchange(shared_[next_], nullptr);
    ValuePtr head = result.size() > 0 ? new_partial() : nullptr;
    if (head) {
      if (count == encoded_.size()) encoded_.emplace_back();
      EncodedArrays& encoded = encoded_[count++];
      encoded.node = node;
      encoded.arrays.clear();
      app_.load_head(*head, *result, encoded.arrays);
      encoded.result = std::move(result);
    }
    add_to_tree(node, std::move(head));
  }
  encoded_.resize(count);
  has_arrays_ = true;
  reduce_arrays(app_, encoded_, *arrays_, threads_);
  for (EncodedArrays& encoded : encoded_) encoded.result = nullptr;
}

std::vector<char*> ResultCollector::make_arrays(const std::vector<uint64_t>& sizes) {
  has_arrays_ = true;
  return app_.resize_arrays(*arrays_, sizes);
}

detail::Value& ResultCollector::total() {
  if (is_all_shared()) fold_shared();
  if (combine_) fold_waiting();
  while (combine_ && next_ < partitions()) {
    fold(Range::of(next_), {});
    fold_waiting();
  }
  tree_.drain([this](Range, ValuePtr root) { total_ = std::move(root); });
  if (!total_) total_ = new_partial();
  if (has_arrays_) app_.swap_arrays(*total_, *arrays_);
  return *total_;
}

ValuePtr ResultCollector::new_partial() {
  return spare_.take([this] { return app_.make(detail::App::Kind::kPartial); });
}

}  // namespace bsp::runtime
