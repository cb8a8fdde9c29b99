#include "apps/gbdt/quantiser.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/gbdt/quantiser.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::gbdt::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kFloats;
constexpr hn::RebindToUnsigned<decltype(kFloats)> kWords;
constexpr size_t kLanes = hn::MaxLanes(kFloats);
using Floats = decltype(hn::Zero(kFloats));
using Words = decltype(hn::Zero(kWords));

HWY_INLINE Floats all(float value) { return hn::Set(kFloats, value); }

GradientTotals sum_gradients(Derivatives of, size_t rows) {
  GradientTotals total;
  for (size_t first = 0; first < rows; first += kTile) {
    Floats sizes = all(0), squares = all(0), weights = all(0);
    for (size_t r = first; r < first + kTile; r += kLanes) {
      const Floats weight = hn::LoadU(kFloats, of.weights + r);
      const Floats size = hn::Abs(hn::LoadU(kFloats, of.gradients + r));
      sizes += weight * size;
      squares += weight * size * size;
      weights += weight * hn::LoadU(kFloats, of.hessians + r);
    }
    total.gradients += hn::GetLane(hn::SumOfLanes(kFloats, sizes));
    total.squares += hn::GetLane(hn::SumOfLanes(kFloats, squares));
    total.hessians += hn::GetLane(hn::SumOfLanes(kFloats, weights));
  }
  return total;
}

double log_loss(const float* probabilities, const float* weights, size_t rows) {
  const Floats least = all(std::numeric_limits<double>::epsilon());  // As in MetricSums.
  double total = 0;
  for (size_t first = 0; first < rows; first += kTile) {
    Floats sum = all(0);
    for (size_t r = first; r < first + kTile; r += kLanes) {
      sum += hn::LoadU(kFloats, weights + r) *
             hn::Log(kFloats, hn::Max(hn::LoadU(kFloats, probabilities + r), least));
    }
    total -= hn::GetLane(hn::SumOfLanes(kFloats, sum));
  }
  return total;
}

// Scrambles `state`, and returns numbers in [0, 1).
HWY_INLINE Floats draw(Words& state) {
  for (const uint32_t odd : {0x85eb'ca6bu, 0xc2b2'ae35u}) {
    state = hn::Xor(state, hn::ShiftRight<15>(state)) * hn::Set(kWords, odd);
  }
  const Words fraction = hn::Or(hn::ShiftRight<9>(state), hn::BitCast(kWords, all(1)));
  return hn::BitCast(kFloats, fraction) - all(1);
}

// How much of each weight is in the sample. `first_draw` is that of the first part.
//
// A row is as many equal parts as its weight, each drawn by itself, so that it is sampled as its
// repeats would be. A heavier row than kMostParts has only so many, and their spread is narrowed to
// that of the binomial distribution.
HWY_INLINE Floats sample(Floats weight, Floats share, Floats first_draw, Words state) {
  constexpr float kMostParts = 16;
  Floats hits = hn::IfThenElseZero(first_draw < share, all(1));
  if (hn::AllFalse(kFloats, weight > all(1))) return hits * weight;
  const Floats parts = hn::Min(hn::Max(hn::Ceil(weight), all(1)), all(kMostParts));
  for (int part = 1; !hn::AllFalse(kFloats, all(part) < parts); ++part) {
    hits += hn::IfThenElseZero(hn::And(draw(state) < share, all(part) < parts), all(1));
  }
  const Floats each = weight / parts;
  const Floats narrowed = hn::Round(weight * share + (hits - parts * share) * hn::Sqrt(each));
  return hn::IfThenElse(each > all(1), hn::Min(narrowed, weight), hits * each);
}

// `value` is rounded before it is multiplied by `whole`.
HWY_INLINE Words times_weight(Floats value, Floats whole, Floats rest, Floats dither) {
  const auto word = [](Floats number) { return hn::BitCast(kWords, hn::NearestInt(number)); };
  return word(value) * word(whole) + word(value * rest + dither);
}

void quantise(Quantiser how, Derivatives of, uint64_t first_row, std::span<GradientPair> out) {
  static_assert(std::endian::native == std::endian::little);
  for (size_t r = 0; r < out.size(); r += kLanes) {
    const Floats gradient = hn::LoadU(kFloats, of.gradients + r) * all(how.gradient_scale);
    const Floats hessian = hn::LoadU(kFloats, of.hessians + r) * all(how.hessian_scale);
    Floats weight = hn::LoadU(kFloats, of.weights + r);
    Floats dither = all(0);
    if (how.dithers || how.sampled_share < 1) {
      Words state = hn::Iota(kWords, static_cast<uint32_t>(first_row + r));
      state = hn::Xor(state * hn::Set(kWords, 0x9e37'79b9u), hn::Set(kWords, how.salt));
      const Floats first_draw = draw(state);
      if (how.dithers) dither = draw(state) - all(0.5f);
      if (how.sampled_share < 1) weight = sample(weight, all(how.sampled_share), first_draw, state);
    }
    const Floats whole = how.dithers ? all(0) : hn::Floor(weight);
    uint32_t halves[2 * kLanes];
    hn::StoreInterleaved2(times_weight(hessian, whole, weight - whole, dither),
                          times_weight(gradient, whole, weight - whole, dither), kWords, halves);
    hwy::CopyBytes<sizeof halves>(halves, &out[r]);
  }
}

}  // namespace bsp::apps::gbdt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps::gbdt {

BSP_DEFINE_KERNEL(sum_gradients);
BSP_DEFINE_KERNEL(log_loss);

HWY_EXPORT(quantise);
void Quantiser::apply(Derivatives derivatives, uint64_t first_row,
                      std::span<GradientPair> out) const {
  HWY_DYNAMIC_DISPATCH(quantise)(*this, derivatives, first_row, out);
}

// Powers of two scale without rounding, and seldom depend on the order of the magnitudes' sums.
Quantiser Quantiser::fitted(const GradientTotals& all, uint64_t rows, double weight) {
  constexpr double kMostRowsToRound = 4'000'000;
  const double room = 0.99 * (0x1p31 - rows);
  const auto scale = [room](double sum) {
    return std::ldexp(1.0f, std::ilogb(room / std::max(sum, 1e-25)));
  };
  return {scale(all.gradients), scale(all.hessians),
          std::max<double>(rows, weight) > kMostRowsToRound};
}

}  // namespace bsp::apps::gbdt
#endif
