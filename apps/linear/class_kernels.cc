#include "apps/linear/class_kernels.h"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/linear/class_kernels.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace {

constexpr hn::CappedTag<double, kRowMultiple / 2> kRows;
constexpr hn::CappedTag<double, kClassMultiple> kClasses;
constexpr size_t kRowLanes = hn::MaxLanes(kRows);
constexpr size_t kClassLanes = hn::MaxLanes(kClasses);
using OfRows = decltype(hn::Zero(kRows));

HWY_INLINE OfRows widen(const float* cells) {
  return hn::PromoteTo(kRows, hn::LoadU(hn::Rebind<float, decltype(kRows)>(), cells));
}

// Adds to the scores of the first `classes`, or of kClassMultiple if they are more.
HWY_INLINE void add_scores(ColumnMatrix<float> x, const double* weights, size_t width,
                           size_t classes, double* out) {
  for (size_t r = 0; r < x.rows; r += 2 * kRowLanes) {
    OfRows sums[kClassMultiple][2];
    for (auto& pair : sums) pair[0] = pair[1] = hn::Zero(kRows);
    for (size_t j = 0; j < x.count; ++j) {
      hwy::Prefetch(x.cells + (x.rows + r) * x.count + j * 2 * kRowLanes);  // The next columns.
      const OfRows first = widen(x.cells + j * x.rows + r);
      const OfRows second = widen(x.cells + j * x.rows + r + kRowLanes);
      for (size_t k = 0; k < kClassMultiple; ++k) {
        const OfRows weight = hn::Set(kRows, weights[j * width + k]);
        sums[k][0] = hn::MulAdd(first, weight, sums[k][0]);
        sums[k][1] = hn::MulAdd(second, weight, sums[k][1]);
      }
    }
    for (size_t k = 0; k < kClassMultiple; ++k) {
      for (size_t half = 0; half < 2 && k < classes; ++half) {
        double* to = out + k * x.rows + r + half * kRowLanes;
        hn::StoreU(hn::Add(hn::LoadU(kRows, to), sums[k][half]), kRows, to);
      }
    }
  }
}

// Twelve sums and their operands fill the sixteen registers of AVX2.
constexpr size_t kDotColumns = 3;

// For the first kDotColumns and kClassMultiple. Where there are fewer, the last is repeated.
template <bool kSquared>
HWY_INLINE void add_dots(ColumnMatrix<float> x, const double* factors, size_t width, size_t classes,
                         double* out) {
  OfRows sums[kDotColumns][kClassMultiple];
  for (auto& column : sums) {
    for (OfRows& sum : column) sum = hn::Zero(kRows);
  }
  for (size_t r = 0; r < x.rows; r += kRowLanes) {
    OfRows cells[kDotColumns];
    for (size_t j = 0; j < kDotColumns; ++j) {
      cells[j] = widen(x.cells + std::min(j, x.count - 1) * x.rows + r);
      if (kSquared) cells[j] = hn::Mul(cells[j], cells[j]);
    }
    for (size_t k = 0; k < kClassMultiple; ++k) {
      const OfRows factor = hn::LoadU(kRows, factors + std::min(k, classes - 1) * x.rows + r);
      for (size_t j = 0; j < kDotColumns; ++j)
        sums[j][k] = hn::MulAdd(cells[j], factor, sums[j][k]);
    }
  }
  for (size_t j = 0; j < kDotColumns; ++j) {
    if (j == x.count) return;
    for (size_t k = 0; k < kClassMultiple; ++k) {
      out[j * width + k] += hn::GetLane(hn::SumOfLanes(kRows, sums[j][k]));
    }
  }
}

// to += factor * from, over one column's classes.
HWY_INLINE void add_multiple(double factor, const double* from, size_t width, double* to) {
  const auto factors = hn::Set(kClasses, factor);
  for (size_t k = 0; k < width; k += kClassLanes) {
    hn::StoreU(hn::MulAdd(factors, hn::LoadU(kClasses, from + k), hn::LoadU(kClasses, to + k)),
               kClasses, to + k);
  }
}

// A wide model's columns are seldom in the cache.
HWY_INLINE void fetch_ahead(const TileCells& x, size_t entry, const double* columns, size_t width) {
  constexpr size_t kAhead = 8;
  constexpr size_t kInLine = 8;
  const double* column =
      columns + x.indices[std::min(entry + kAhead, x.offsets.back() - 1)] * width;
  for (size_t k = 0; k < width; k += kInLine) hwy::Prefetch(column + k);
}

double* row_of_classes(size_t width) {
  thread_local Scratch<double> scratch;
  return scratch.take(width);
}

template <bool kSquared>
void add_transposed(const TileCells& x, const double* factors, size_t classes, double* out) {
  const size_t width = padded_outputs(classes);
  const auto [cells, rows, count] = x.dense;
  for (size_t k = 0; k < classes; k += kClassMultiple) {
    for (size_t j = 0; j < count; j += kDotColumns) {
      add_dots<kSquared>({cells + j * rows, rows, count - j}, factors + k * rows, width,
                         classes - k, out + j * width + k);
    }
  }
  double* own = row_of_classes(width);
  std::fill_n(own, width, 0.0);
  for (size_t r = 0; r + 1 < x.offsets.size(); ++r) {
    for (size_t k = 0; k < classes; ++k) own[k] = factors[k * rows + r];
    for (size_t i = x.offsets[r]; i < x.offsets[r + 1]; ++i) {
      fetch_ahead(x, i, out, width);
      const double value = x.values[i];
      add_multiple(kSquared ? value * value : value, own, width, out + x.indices[i] * width);
    }
  }
}

}  // namespace

void multiply_classes(const TileCells& x, const double* weights, size_t classes, double* out) {
  constexpr size_t kAtOnce = 32;  // ColumnMatrix that stay in the L1 cache for all classes.
  const size_t width = padded_outputs(classes);
  const auto [cells, rows, count] = x.dense;
  std::fill_n(out, classes * rows, 0.0);
  for (size_t j = 0; j < count; j += kAtOnce) {
    for (size_t k = 0; k < classes; k += kClassMultiple) {
      add_scores({cells + j * rows, rows, std::min(kAtOnce, count - j)}, weights + j * width + k,
                 width, classes - k, out + k * rows);
    }
  }
  double* own = row_of_classes(width);
  for (size_t r = 0; r + 1 < x.offsets.size(); ++r) {
    std::fill_n(own, width, 0.0);
    for (size_t i = x.offsets[r]; i < x.offsets[r + 1]; ++i) {
      fetch_ahead(x, i, weights, width);
      add_multiple(x.values[i], weights + x.indices[i] * width, width, own);
    }
    for (size_t k = 0; k < classes; ++k) out[k * rows + r] += own[k];
  }
}

constexpr auto& add_class_products = add_transposed<false>;
constexpr auto& add_class_squares = add_transposed<true>;

void multiply_softmax_hessian(const double* probabilities, const double* weights, size_t rows,
                              size_t outputs, double* changes) {
  for (size_t r = 0; r < rows; r += kRowLanes) {
    OfRows mean = hn::Zero(kRows);
    for (size_t at = r; at < outputs * rows; at += rows) {
      mean = hn::MulAdd(hn::LoadU(kRows, probabilities + at), hn::LoadU(kRows, changes + at), mean);
    }
    const OfRows weight = hn::LoadU(kRows, weights + r);
    for (size_t at = r; at < outputs * rows; at += rows) {
      const OfRows rate = hn::Mul(weight, hn::LoadU(kRows, probabilities + at));
      hn::StoreU(hn::Mul(rate, hn::Sub(hn::LoadU(kRows, changes + at), mean)), kRows, changes + at);
    }
  }
}

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

HWY_EXPORT(multiply_classes);
void multiply_classes(const TileCells& x, const double* weights, size_t classes, double* out) {
  HWY_DYNAMIC_DISPATCH(multiply_classes)(x, weights, classes, out);
}

HWY_EXPORT(add_class_products);
void add_class_products(const TileCells& x, const double* factors, size_t classes, double* out) {
  HWY_DYNAMIC_DISPATCH(add_class_products)(x, factors, classes, out);
}

HWY_EXPORT(add_class_squares);
void add_class_squares(const TileCells& x, const double* factors, size_t classes, double* out) {
  HWY_DYNAMIC_DISPATCH(add_class_squares)(x, factors, classes, out);
}

HWY_EXPORT(multiply_softmax_hessian);
void multiply_softmax_hessian(const double* probabilities, const double* weights, size_t rows,
                              size_t outputs, double* changes) {
  HWY_DYNAMIC_DISPATCH(multiply_softmax_hessian)(probabilities, weights, rows, outputs, changes);
}

}  // namespace bsp::apps
#endif
