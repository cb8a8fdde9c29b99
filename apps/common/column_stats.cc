#include "apps/common/column_stats.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/common/column_stats.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<double> kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

// Moments::add() in each lane, for whole vectors of cells.
HWY_INLINE Moments add_vectors(std::span<const double> cells) {
  Moments moments;
  auto rounded = hn::Zero(kTag);
  auto lost = rounded;
  auto least = hn::Set(kTag, moments.min);
  auto greatest = hn::Set(kTag, moments.max);
  for (size_t i = 0; i < cells.size(); i += kLanes) {
    const auto cell = hn::LoadU(kTag, &cells[i]);
    const auto present = hn::Eq(cell, cell);
    const auto value = hn::IfThenElseZero(present, cell);
    const auto sum = hn::Add(rounded, value);
    const auto taken = hn::Sub(sum, rounded);
    lost = hn::Add(lost, hn::Add(hn::Sub(rounded, hn::Sub(sum, taken)), hn::Sub(value, taken)));
    rounded = sum;
    least = hn::IfThenElse(hn::Lt(cell, least), cell, least);
    greatest = hn::IfThenElse(hn::Gt(cell, greatest), cell, greatest);
    moments.count += hn::CountTrue(kTag, present);
  }
  std::array<double, kLanes> sums;
  std::array<double, kLanes> losses;
  hn::StoreU(rounded, kTag, sums.data());
  hn::StoreU(lost, kTag, losses.data());
  for (size_t lane = 0; lane < kLanes; ++lane) moments.sum.add({sums[lane], losses[lane]});
  moments.min = hn::GetLane(hn::MinOfLanes(kTag, least));
  moments.max = hn::GetLane(hn::MaxOfLanes(kTag, greatest));
  return moments;
}

Moments measure_cells(std::span<const double> cells) {
  const size_t whole = cells.size() / kLanes * kLanes;
  Moments moments = add_vectors(cells.first(whole));
  for (const double cell : cells.subspan(whole)) {
    if (!std::isnan(cell)) moments.add(cell);
  }
  const double mean = moments.mean();
  auto squares = hn::Zero(kTag);
  for (size_t i = 0; i < whole; i += kLanes) {
    const auto cell = hn::LoadU(kTag, &cells[i]);
    const auto deviation =
        hn::IfThenElseZero(hn::Eq(cell, cell), hn::Sub(cell, hn::Set(kTag, mean)));
    squares = hn::Add(squares, hn::Mul(deviation, deviation));
  }
  moments.squared_deviations = hn::GetLane(hn::SumOfLanes(kTag, squares));
  for (const double cell : cells.subspan(whole)) {
    if (!std::isnan(cell)) moments.add_deviation(cell - mean);
  }
  return moments;
}

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

HWY_EXPORT(measure_cells);
Moments Moments::of(std::span<const double> cells) {
  return HWY_DYNAMIC_DISPATCH(measure_cells)(cells);
}

}  // namespace bsp::apps
#endif
