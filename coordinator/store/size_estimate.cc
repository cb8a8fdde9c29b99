#include "coordinator/store/size_estimate.h"

#include "coordinator/store/rules.h"

namespace bsp::coord::store {
namespace {

constexpr int64_t kNotch = 64 << 10;

}  // namespace

SizeEstimate::SizeEstimate(uint64_t random) : rests_{static_cast<int64_t>(random % kNotch)} {}

bool SizeEstimate::is_full() const { return units_ * kNotch > int64_t{kMostBytes}; }

size_t SizeEstimate::ask(Pipeline& pipeline) {
  const size_t place = pipeline.get(kGrownNode);
  pipeline.get(kShrunkNode);
  return place;
}

// Versions wrap around.
void SizeEstimate::read(Pipeline& pipeline, size_t place) {
  if (!pipeline[place].ok() || !pipeline[place + 1].ok()) return;
  units_ = static_cast<int32_t>(int64_t{pipeline[place].version} - pipeline[place + 1].version);
}

void SizeEstimate::enter(int64_t growth, std::vector<Op>& ops) {
  int64_t rest = rests_.back() + growth;
  while (rest < 0 || rest >= kNotch) {
    const int64_t unit = rest < 0 ? -1 : 1;
    ops.push_back(Op::set(unit < 0 ? kShrunkNode : kGrownNode, ""));
    rest -= unit * kNotch;
    units_ += unit;
    has_added_units_ = true;
  }
  rests_.push_back(rest);
}

void SizeEstimate::keep(size_t landed) {
  rests_ = {rests_.at(landed)};
  has_added_units_ = false;
}

}  // namespace bsp::coord::store
