#include "coordinator/store/gauge.h"

#include "coordinator/store/rules.h"

namespace bsp::coord::store {
namespace {

constexpr int64_t kNotch = 64 << 10;

}  // namespace

Gauge::Gauge(uint64_t dice) : rests_{static_cast<int64_t>(dice % kNotch)} {}

bool Gauge::is_full() const { return notches_ * kNotch > int64_t{kMostBytes}; }

size_t Gauge::ask(Burst& burst) {
  const size_t place = burst.get(kGrownNode);
  burst.get(kShrunkNode);
  return place;
}

// Versions wrap around.
void Gauge::read(Burst& burst, size_t place) {
  if (!burst[place].ok() || !burst[place + 1].ok()) return;
  notches_ = static_cast<int32_t>(int64_t{burst[place].version} - burst[place + 1].version);
}

void Gauge::enter(int64_t growth, std::vector<Op>& ops) {
  int64_t rest = rests_.back() + growth;
  while (rest < 0 || rest >= kNotch) {
    const int64_t notch = rest < 0 ? -1 : 1;
    ops.push_back(Op::set(notch < 0 ? kShrunkNode : kGrownNode, ""));
    rest -= notch * kNotch;
    notches_ += notch;
    has_entered_notches_ = true;
  }
  rests_.push_back(rest);
}

void Gauge::keep(size_t landed) {
  rests_ = {rests_.at(landed)};
  has_entered_notches_ = false;
}

}  // namespace bsp::coord::store
