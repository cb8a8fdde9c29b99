#include "runtime/job/collector.h"

namespace bsp::runtime {

using coord::Range;
using detail::ValuePtr;

Collector::Collector(const LoadedApp& app)
    : app_(app.app()),
      waiting_(app.shape().partitions, app.surroundings().memory / 2, app.surroundings().scratch),
      ends_(app.shape().partitions),
      tree_(app.shape().partitions) {}

void Collector::open(bool combine, bool revocable) {
  // The large buffers go back where the next transfer needs them.
  if (std::exchange(has_arrays_, false) && total_) app_.swap_arrays(*total_, *arrays_);
  combine_ = combine;
  revocable_ = revocable;
  waiting_.clear();
  next_ = 0;
  tree_.drain([](Range, ValuePtr) {});
  if (total_) spare_.put(std::move(total_));
}

void Collector::accept(Range node, std::string_view bytes) {
  if (combine_ && !revocable_ && node.begin == next_) {
    fold(node, bytes);
    fold_waiting();
  } else {
    waiting_.put(node.begin, bytes);
    ends_[node.begin] = node.end;
  }
}

void Collector::fold_waiting() {
  while (next_ < partitions()) {
    const auto bytes = waiting_.get(next_);
    if (!bytes) return;
    fold({next_, ends_[next_]}, bytes);
  }
}

void Collector::fold(Range node, std::optional<std::string_view> bytes) {
  ValuePtr value;
  if (bytes) {
    value = new_partial();
    value->load(*bytes);
  }
  tree_.add(node, std::move(value), [this](ValuePtr& into, ValuePtr next) {
    if (!into) std::swap(into, next);
    if (!next) return;
    app_.combine(*into, *next);
    spare_.put(std::move(next));
  });
  next_ = node.end;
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
