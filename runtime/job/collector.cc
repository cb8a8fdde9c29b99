#include "runtime/job/collector.h"

namespace bsp::runtime {

using coord::Range;
using detail::ValuePtr;

Collector::Collector(const LoadedApp& app)
    : app_(app.app()),
      waiting_(app.shape().partitions, app.surroundings().memory / 2, app.surroundings().scratch),
      ends_(app.shape().partitions),
      borrowed_(app.shape().partitions),
      tree_(app.shape().partitions) {}

void Collector::open(bool combine, bool revocable) {
  // The large buffers go back where the next transfer needs them.
  if (std::exchange(has_arrays_, false) && total_) app_.swap_arrays(*total_, *arrays_);
  combine_ = combine;
  revocable_ = revocable;
  waiting_.clear();
  if (next_ < partitions()) std::ranges::fill(borrowed_, nullptr);
  next_ = 0;
  tree_.drain([](Range, ValuePtr) {});
  if (total_) spare_.put(std::move(total_));
}

void Collector::accept(Range node, const io::Payload& bytes) {
  const bool folds = combine_ && !revocable_;
  if (folds && node.begin == next_) {
    fold(node, *bytes);
    return fold_waiting();
  }
  ends_[node.begin] = node.end;
  if (folds && bytes) {
    borrowed_[node.begin] = bytes;
  } else {
    waiting_.put(node.begin, *bytes);
  }
}

void Collector::fold_waiting() {
  while (next_ < partitions()) {
    const io::Payload borrowed = std::exchange(borrowed_[next_], nullptr);
    const auto bytes = borrowed ? *borrowed : waiting_.get(next_);
    if (!bytes) return;
    fold({next_, ends_[next_]}, bytes);
  }
}

void Collector::fold(Range node, std::optional<std::string_view> bytes) {
  next_ = node.end;
  ValuePtr value = tree_.take_left_of(node).value_or(nullptr);
  if (bytes && value) {
    if (!head_) head_ = app_.make(detail::App::Kind::kPartial);
    app_.combine_encoded(*value, *bytes, *head_);
  } else if (bytes) {
    value = new_partial();
    value->load(*bytes);
  }
  tree_.add(node, std::move(value), [this](ValuePtr& into, ValuePtr next) {
    if (!into) std::swap(into, next);
    if (!next) return;
    app_.combine(*into, *next);
    spare_.put(std::move(next));
  });
}

std::vector<char*> Collector::make_arrays(const std::vector<uint64_t>& sizes) {
  if (!arrays_) arrays_ = app_.make(detail::App::Kind::kPartial);
  has_arrays_ = true;
  return app_.resize_arrays(*arrays_, sizes);
}

detail::Value& Collector::total() {
  if (combine_) fold_waiting();
  while (combine_ && next_ < partitions()) {
    fold(Range::of(next_), std::nullopt);
    fold_waiting();
  }
  tree_.drain([this](Range, ValuePtr root) { total_ = std::move(root); });
  if (!total_) total_ = new_partial();
  if (has_arrays_) app_.swap_arrays(*total_, *arrays_);
  return *total_;
}

ValuePtr Collector::new_partial() {
  return spare_.take([this] { return app_.make(detail::App::Kind::kPartial); });
}

}  // namespace bsp::runtime
