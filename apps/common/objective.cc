#include "apps/common/objective.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/common/objective.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// One vector of rows. Past the last row everything is 0, the weight included.
template <class T>
class RowVector {
 public:
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr size_t kCount = hn::MaxLanes(kTag);
  using Vector = decltype(hn::Zero(kTag));

  RowVector(const LabelView<T>& view, size_t first)
      : view_(view), first_(first), count_(std::min(kCount, view.rows - first)) {}

  static HWY_INLINE Vector all(double value) { return hn::Set(kTag, static_cast<T>(value)); }

  HWY_INLINE Vector load(const T* array, size_t output = 0) const {
    const T* from = array + output * view_.rows + first_;
    if (HWY_LIKELY(count_ == kCount)) return hn::LoadU(kTag, from);
    T padded[kCount] = {};
    std::memcpy(padded, from, count_ * sizeof(T));
    return hn::LoadU(kTag, padded);
  }

  HWY_INLINE void store(Vector vector, T* array, size_t output = 0) const {
    T* to = array + output * view_.rows + first_;
    if (HWY_LIKELY(count_ == kCount)) return hn::StoreU(vector, kTag, to);
    T padded[kCount];
    hn::StoreU(vector, kTag, padded);
    std::memcpy(to, padded, count_ * sizeof(T));
  }

  HWY_INLINE Vector labels() const { return load(view_.labels); }
  HWY_INLINE Vector weights() const {
    return view_.weights ? load(view_.weights)
                         : hn::IfThenElseZero(hn::FirstN(kTag, count_), all(1));
  }

  // For values of at most 0. The floor is far below rounding, yet keeps the products of such
  // results from sinking to slow subnormal numbers.
  static HWY_INLINE Vector exp(Vector value) {
    return hn::Exp(kTag, hn::Max(value, all(sizeof(T) == sizeof(double) ? -200 : -40)));
  }

  // Each of these activates the scores, and returns the losses.
  HWY_INLINE Vector sigmoid(T* scores) const {
    const Vector score = load(scores);
    const Vector odds = exp(hn::Neg(hn::Abs(score)));
    store(hn::Div(hn::IfThenElse(hn::Lt(score, all(0)), odds, all(1)), hn::Add(odds, all(1))),
          scores);
    if (!view_.labels) return all(0);
    const Vector deficit = hn::Mul(score, hn::NegMulAdd(all(2), labels(), all(1)));
    return hn::Add(hn::Log1p(kTag, odds), hn::Max(deficit, all(0)));
  }

  HWY_INLINE Vector softmax(T* scores) const {
    const Vector label = view_.labels ? labels() : all(0);
    Vector top = load(scores);
    Vector own = top;
    for (size_t k = 1; k < view_.outputs; ++k) {
      top = hn::Max(top, load(scores, k));
      own = hn::IfThenElse(hn::Eq(label, all(k)), load(scores, k), own);
    }
    Vector sum = all(0);
    for (size_t k = 0; k < view_.outputs; ++k) {
      const Vector odds = exp(hn::Sub(load(scores, k), top));
      store(odds, scores, k);
      sum = hn::Add(sum, odds);
    }
    const Vector scale = hn::Div(all(1), sum);
    for (size_t k = 0; k < view_.outputs; ++k) store(hn::Mul(load(scores, k), scale), scores, k);
    return hn::Add(hn::Log(kTag, sum), hn::Sub(top, own));
  }

  HWY_INLINE Vector identity(const T* scores) const {
    if (!view_.labels) return all(0);
    const Vector error = hn::Sub(load(scores), labels());
    return hn::Mul(hn::Mul(error, error), all(0.5));
  }

 private:
  const LabelView<T>& view_;
  size_t first_;
  size_t count_;
};

template <class T>
double activate_rows(const LabelView<T>& view, T* scores) {
  using L = RowVector<T>;
  constexpr size_t kBlock = 256;  // Longer sums of floats would lose digits.
  double total = 0;
  for (size_t block = 0; block < view.rows; block += kBlock) {
    auto sum = L::all(0);
    for (size_t row = block; row < std::min(block + kBlock, view.rows); row += L::kCount) {
      const L lanes(view, row);
      const auto losses = view.task == Task::kBinary       ? lanes.sigmoid(scores)
                          : view.task == Task::kMulticlass ? lanes.softmax(scores)
                                                           : lanes.identity(scores);
      sum = hn::MulAdd(losses, lanes.weights(), sum);
    }
    total += hn::GetLane(hn::SumOfLanes(L::kTag, sum));
  }
  return view.labels ? total : 0;
}

template <class T>
void differentiate_rows(const LabelView<T>& view, const T* predictions, T* slopes, T* curvatures) {
  using L = RowVector<T>;
  for (size_t k = 0; k < view.outputs; ++k) {
    for (size_t row = 0; row < view.rows; row += L::kCount) {
      const L lanes(view, row);
      const auto weight = lanes.weights();
      const auto prediction = lanes.load(predictions, k);
      const auto truth = view.task == Task::kMulticlass
                             ? hn::IfThenElseZero(hn::Eq(lanes.labels(), L::all(k)), L::all(1))
                             : lanes.labels();
      lanes.store(hn::Mul(weight, hn::Sub(prediction, truth)), slopes, k);
      if (!curvatures) continue;
      const auto variance = hn::Mul(prediction, hn::Sub(L::all(1), prediction));
      lanes.store(view.task == Task::kRegression ? weight : hn::Mul(weight, variance), curvatures,
                  k);
    }
  }
}

// Highway cannot dispatch to a template.
constexpr auto& activate_floats = activate_rows<float>;
constexpr auto& activate_doubles = activate_rows<double>;
constexpr auto& differentiate_floats = differentiate_rows<float>;
constexpr auto& differentiate_doubles = differentiate_rows<double>;

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

HWY_EXPORT(activate_floats);
template <>
double activate(const LabelView<float>& view, float* scores) {
  return HWY_DYNAMIC_DISPATCH(activate_floats)(view, scores);
}

HWY_EXPORT(activate_doubles);
template <>
double activate(const LabelView<double>& view, double* scores) {
  return HWY_DYNAMIC_DISPATCH(activate_doubles)(view, scores);
}

HWY_EXPORT(differentiate_floats);
template <>
void differentiate(const LabelView<float>& view, const float* predictions, float* slopes,
                   float* curvatures) {
  HWY_DYNAMIC_DISPATCH(differentiate_floats)(view, predictions, slopes, curvatures);
}

HWY_EXPORT(differentiate_doubles);
template <>
void differentiate(const LabelView<double>& view, const double* predictions, double* slopes,
                   double* curvatures) {
  HWY_DYNAMIC_DISPATCH(differentiate_doubles)(view, predictions, slopes, curvatures);
}

}  // namespace bsp::apps
#endif
