#include "apps/mlp/elementwise.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/mlp/elementwise.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kWidthMultiple> kFloats;
constexpr size_t kLanes = hn::MaxLanes(kFloats);
using Floats = decltype(hn::Zero(kFloats));

HWY_INLINE Floats all(double value) { return hn::Set(kFloats, static_cast<float>(value)); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, kFloats, to); }

// The parameters of an unused unit shrink towards 0, and subnormal numbers are slow.
HWY_INLINE Floats flushed(Floats values, double least = 1e-15) {
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(values), all(least)), values);
}

void standardise(std::span<const float> cells, const float* gains, const float* offsets,
                 float* out) {
  size_t j = 0;
  for (; j + kLanes <= cells.size(); j += kLanes) {
    const Floats value = hn::MulAdd(load(&cells[j]), load(gains + j), load(offsets + j));
    store(hn::Clamp(value, all(-kFarthestInput), all(kFarthestInput)), out + j);
  }
  for (; j < cells.size(); ++j) {
    out[j] = std::clamp(cells[j] * gains[j] + offsets[j], -kFarthestInput, kFarthestInput);
  }
}

void compress(std::span<float> values) {
  for (size_t i = 0; i < values.size(); i += kLanes)
    store(hn::Asinh(kFloats, load(&values[i])), &values[i]);
}

void fill_rows(const float* row, Matrix<float> out) {
  for (size_t i = 0; i < out.rows; ++i) {
    for (size_t j = 0; j < out.width; j += kLanes) store(load(row + j), out.row(i) + j);
  }
}

void add_rows(Matrix<const float> rows, float* sums) {
  for (size_t j = 0; j < rows.width; j += kLanes) {
    Floats sum = all(0);
    for (size_t i = 0; i < rows.rows; ++i) sum = hn::Add(sum, load(rows.row(i) + j));
    store(hn::Add(load(sums + j), sum), sums + j);
  }
}

void multiply_cells(const float* factors, Matrix<float> cells) {
  for (size_t i = 0; i < cells.size(); i += kLanes) {
    store(hn::Mul(load(cells.cells + i), load(factors + i)), cells.cells + i);
  }
}

void apply_activation(Activation activation, Matrix<float> cells, float* slopes) {
  for (size_t i = 0; i < cells.size(); i += kLanes) {
    const Floats cell = load(cells.cells + i);
    if (activation == Activation::kRelu) {
      const auto is_on = hn::Gt(cell, all(0));
      store(hn::IfThenElseZero(is_on, cell), cells.cells + i);
      store(hn::IfThenElseZero(is_on, all(1)), slopes + i);
    } else {
      const Floats value = hn::Tanh(kFloats, cell);
      store(value, cells.cells + i);
      store(hn::NegMulAdd(value, value, all(1)), slopes + i);
    }
  }
}

void drop_out(double rate, std::span<Random> streams, Matrix<float> cells, float* slopes) {
  constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
  constexpr hn::Rebind<uint16_t, decltype(kFloats)> kDraws;
  const auto threshold = hn::Set(kIntegers, static_cast<int32_t>(rate * 0x10000) - 1);
  const Floats gain = all(1 / (1 - rate));
  for (size_t i = 0; i < cells.size(); i += kWidthMultiple) {
    Random& stream = streams[i / cells.width];
    const uint64_t bits[] = {stream.bits(), stream.bits()};
    uint16_t draws[kWidthMultiple];
    std::memcpy(draws, bits, sizeof draws);
    for (size_t j = 0; j < kWidthMultiple; j += kLanes) {
      const auto stays = hn::Gt(hn::PromoteTo(kIntegers, hn::LoadU(kDraws, draws + j)), threshold);
      const Floats factor = hn::IfThenElseZero(hn::RebindMask(kFloats, stays), gain);
      store(hn::Mul(load(cells.cells + i + j), factor), cells.cells + i + j);
      store(hn::Mul(load(slopes + i + j), factor), slopes + i + j);
    }
  }
}

void adam_step(const ParameterSlice& slice, double rate, uint64_t update) {
  constexpr double kFirstMemory = 0.9;
  constexpr double kSecondMemory = 0.999;
  const auto [values, first, second, gradient, count, l2] = slice;
  // Both means start at 0, so they need Adam's bias correction.
  const double second_share = std::sqrt(1 - std::pow(kSecondMemory, update));
  const Floats step = all(rate * second_share / (1 - std::pow(kFirstMemory, update)));
  const Floats epsilon = all(1e-8 * second_share);
  for (size_t i = 0; i < count; i += kLanes) {
    const Floats value = load(values + i);
    const Floats slope = flushed(hn::MulAdd(value, all(l2), load(gradient + i)));
    Floats mean = load(first + i);
    Floats square = load(second + i);
    mean = flushed(hn::MulAdd(hn::Sub(slope, mean), all(1 - kFirstMemory), mean));
    square = hn::MulAdd(hn::MulSub(slope, slope, square), all(1 - kSecondMemory), square);
    store(mean, first + i);
    store(flushed(square, 1e-30), second + i);
    const Floats direction = hn::Div(mean, hn::Add(hn::Sqrt(square), epsilon));
    store(flushed(hn::NegMulAdd(step, direction, value)), values + i);
  }
}

void rprop_step(const ParameterSlice& slice) {
  constexpr double kShortest = 1e-6;
  constexpr double kLongest = 0.1;
  const auto [values, first, second, gradient, count, l2] = slice;
  for (size_t i = 0; i < count; i += kLanes) {
    const Floats value = load(values + i);
    Floats slope = flushed(hn::MulAdd(value, all(l2), load(gradient + i)));
    const Floats agreement = hn::Mul(slope, load(first + i));
    const auto turned = hn::Lt(agreement, all(0));
    const Floats growth = hn::IfThenElse(hn::Gt(agreement, all(0)), all(1.2),
                                         hn::IfThenElse(turned, all(0.5), all(1)));
    const Floats length =
        hn::Min(hn::Max(hn::Mul(load(second + i), growth), all(kShortest)), all(kLongest));
    slope = hn::IfThenZeroElse(turned, slope);
    store(slope, first + i);
    store(length, second + i);
    const Floats step = hn::IfThenZeroElse(hn::Eq(slope, all(0)), hn::CopySign(length, slope));
    store(hn::Sub(value, step), values + i);
  }
}

void blend(std::span<const float> values, float share, float* mean) {
  for (size_t i = 0; i < values.size(); i += kLanes) {
    const Floats before = load(mean + i);
    store(flushed(hn::MulAdd(hn::Sub(load(&values[i]), before), all(share), before)), mean + i);
  }
}

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

BSP_DEFINE_KERNEL(standardise);
BSP_DEFINE_KERNEL(compress);
BSP_DEFINE_KERNEL(fill_rows);
BSP_DEFINE_KERNEL(add_rows);
BSP_DEFINE_KERNEL(multiply_cells);
BSP_DEFINE_KERNEL(apply_activation);
BSP_DEFINE_KERNEL(drop_out);
BSP_DEFINE_KERNEL(adam_step);
BSP_DEFINE_KERNEL(rprop_step);
BSP_DEFINE_KERNEL(blend);

}  // namespace bsp::apps
#endif
