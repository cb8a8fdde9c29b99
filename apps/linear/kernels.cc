#include "apps/linear/kernels.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/linear/kernels.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<double, kRowMultiple / 2> kDoubles;
constexpr size_t kLanes = hn::MaxLanes(kDoubles);
using Doubles = decltype(hn::Zero(kDoubles));

HWY_INLINE Doubles load(const double* from) { return hn::LoadU(kDoubles, from); }
HWY_INLINE Doubles load(const float* from) {
  return hn::PromoteTo(kDoubles, hn::LoadU(hn::Rebind<float, decltype(kDoubles)>(), from));
}
HWY_INLINE double total(Doubles lanes) { return hn::GetLane(hn::SumOfLanes(kDoubles, lanes)); }

// Takes a few columns at a time, so that memory is read in order.
template <size_t kColumns>
HWY_INLINE void add_columns(const float* cells, size_t rows, const double* weights, double* out) {
  Doubles weight[kColumns];
  for (size_t j = 0; j < kColumns; ++j) weight[j] = hn::Set(kDoubles, weights[j]);
  for (size_t r = 0; r < rows; r += kLanes) {
    hwy::Prefetch(cells + (rows + r) * kColumns);
    Doubles sum = load(out + r);
    for (size_t j = 0; j < kColumns; ++j) {
      sum = hn::MulAdd(load(cells + j * rows + r), weight[j], sum);
    }
    hn::StoreU(sum, kDoubles, out + r);
  }
}

void multiply(ColumnMatrix<float> x, const double* weights, double* out) {
  std::fill_n(out, x.rows, 0.0);
  size_t j = 0;
  for (; j + 4 <= x.count; j += 4) add_columns<4>(x.cells + j * x.rows, x.rows, weights + j, out);
  for (; j < x.count; ++j) add_columns<1>(x.cells + j * x.rows, x.rows, weights + j, out);
}

template <bool kSquared>
void add_dots(ColumnMatrix<float> x, const double* factors, double* out) {
  constexpr size_t kChains = std::min<size_t>(4, kRowMultiple / kLanes);
  for (size_t j = 0; j < x.count; ++j) {
    Doubles sums[kChains];
    for (Doubles& sum : sums) sum = hn::Zero(kDoubles);
    for (size_t r = 0; r < x.rows; r += kChains * kLanes) {
      for (size_t c = 0; c < kChains; ++c) {
        const Doubles cell = load(x.cells + j * x.rows + r + c * kLanes);
        const Doubles factor = load(factors + r + c * kLanes);
        sums[c] = hn::MulAdd(kSquared ? hn::Mul(cell, cell) : cell, factor, sums[c]);
      }
    }
    for (size_t c = 1; c < kChains; ++c) sums[0] = hn::Add(sums[0], sums[c]);
    out[j] += total(sums[0]);
  }
}

constexpr auto& add_transposed_product = add_dots<false>;
constexpr auto& add_transposed_squares = add_dots<true>;

// Twelve sums and their operands fill the sixteen registers of AVX2.
constexpr size_t kGramHeight = 3;
constexpr size_t kGramWidth = 4;

// `weighted` holds columns `top` and up of x, times the factors.
HWY_INLINE void add_gram_block(ColumnMatrix<double> x, const double* weighted, size_t top,
                               size_t left, double* out, size_t out_stride) {
  const double* columns[kGramWidth];
  Doubles sums[kGramHeight][kGramWidth];
  for (size_t j = 0; j < kGramWidth; ++j) {
    columns[j] = x.cells + std::min(left + j, x.count - 1) * x.rows;
    for (auto& sum : sums) sum[j] = hn::Zero(kDoubles);
  }
  for (size_t r = 0; r < x.rows; r += kLanes) {
    Doubles factors[kGramHeight];
    for (size_t i = 0; i < kGramHeight; ++i) factors[i] = load(weighted + i * x.rows + r);
    for (size_t j = 0; j < kGramWidth; ++j) {
      const Doubles cell = load(columns[j] + r);
      for (size_t i = 0; i < kGramHeight; ++i) {
        sums[i][j] = hn::MulAdd(factors[i], cell, sums[i][j]);
      }
    }
  }
  for (size_t i = 0; i < kGramHeight; ++i) {
    for (size_t j = 0; j < kGramWidth; ++j) {
      if (top + i < x.count && left + j <= top + i) {
        out[(top + i) * out_stride + left + j] += total(sums[i][j]);
      }
    }
  }
}

void add_weighted_gram(ColumnMatrix<double> x, const double* factors, double* out,
                       size_t out_stride) {
  thread_local Scratch<double> scratch;
  double* weighted = scratch.take(kGramHeight * x.rows);
  for (size_t top = 0; top < x.count; top += kGramHeight) {
    for (size_t i = 0; i < kGramHeight; ++i) {
      const double* column = x.cells + std::min(top + i, x.count - 1) * x.rows;
      for (size_t r = 0; r < x.rows; r += kLanes) {
        hn::StoreU(hn::Mul(load(column + r), load(factors + r)), kDoubles,
                   weighted + i * x.rows + r);
      }
    }
    for (size_t left = 0; left < std::min(top + kGramHeight, x.count); left += kGramWidth) {
      add_gram_block(x, weighted, top, left, out, out_stride);
    }
  }
}

template <size_t kColumns>
HWY_INLINE void reflect_some(const Reflection& u, double* heads, double* tails, size_t rows) {
  Doubles sums[kColumns][2];
  for (auto& pair : sums) pair[0] = pair[1] = hn::Zero(kDoubles);
  for (size_t r = 0; r < rows; r += 2 * kLanes) {
    for (size_t half = 0; half < 2; ++half) {
      const size_t at = r + half * kLanes;
      const Doubles tail = load(u.tail + at);
      for (size_t j = 0; j < kColumns; ++j) {
        sums[j][half] = hn::MulAdd(tail, load(tails + j * rows + at), sums[j][half]);
      }
    }
  }
  Doubles amounts[kColumns];
  for (size_t j = 0; j < kColumns; ++j) {
    const double amount = u.factor * (u.head * heads[j] + total(hn::Add(sums[j][0], sums[j][1])));
    heads[j] -= amount * u.head;
    amounts[j] = hn::Set(kDoubles, amount);
  }
  for (size_t r = 0; r < rows; r += kLanes) {
    const Doubles tail = load(u.tail + r);
    for (size_t j = 0; j < kColumns; ++j) {
      double* cells = tails + j * rows + r;
      hn::StoreU(hn::NegMulAdd(amounts[j], tail, load(cells)), kDoubles, cells);
    }
  }
}

void reflect(const Reflection& reflection, double* heads, double* tails, size_t rows,
             size_t count) {
  const Reflection u = reflection;  // No store can change a copy.
  size_t j = 0;
  for (; j + 4 <= count; j += 4) reflect_some<4>(u, heads + j, tails + j * rows, rows);
  for (; j < count; ++j) reflect_some<1>(u, heads + j, tails + j * rows, rows);
}

template <class T>
double dot_product(std::span<const T> a, std::span<const double> b) {
  Doubles sums[4];
  for (Doubles& sum : sums) sum = hn::Zero(kDoubles);
  size_t i = 0;
  for (; i + 4 * kLanes <= a.size(); i += 4 * kLanes) {
    for (size_t c = 0; c < 4; ++c) {
      sums[c] = hn::MulAdd(load(&a[i + c * kLanes]), load(&b[i + c * kLanes]), sums[c]);
    }
  }
  double sum = total(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}
constexpr auto& dot = dot_product<double>;
constexpr auto& dot_floats = dot_product<float>;

void add_scaled(std::span<double> into, double factor, std::span<const double> from) {
  for (size_t i = 0; i < into.size(); ++i) into[i] += factor * from[i];
}

void shift_and_scale(std::span<const double> cells, double mean, double shift, double scale,
                     double* out) {
  const Doubles means = hn::Set(kDoubles, mean);
  size_t i = 0;
  for (; i + kLanes <= cells.size(); i += kLanes) {
    hwy::Prefetch(&cells[i] + cells.size());
    const Doubles cell = load(&cells[i]);
    const Doubles filled = hn::IfThenElse(hn::Eq(cell, cell), cell, means);
    hn::StoreU(hn::Mul(hn::Sub(filled, hn::Set(kDoubles, shift)), hn::Set(kDoubles, scale)),
               kDoubles, out + i);
  }
  for (; i < cells.size(); ++i) out[i] = ((std::isnan(cells[i]) ? mean : cells[i]) - shift) * scale;
}

void shift_to_floats(std::span<const double> cells, double mean, double shift, float* out) {
  const auto gap = static_cast<float>(mean - shift);
  for (size_t i = 0; i < cells.size(); ++i) {
    const auto cell = static_cast<float>(cells[i] - shift);
    out[i] = std::isnan(cell) ? gap : cell;
  }
}

constexpr hn::CappedTag<double, kClassMultiple> kClasses;
constexpr size_t kClassLanes = hn::MaxLanes(kClasses);

// Adds to the scores of the first `classes`, or of kClassMultiple if they are more.
HWY_INLINE void add_scores(ColumnMatrix<float> x, const double* weights, size_t width,
                           size_t classes, double* out) {
  for (size_t r = 0; r < x.rows; r += 2 * kLanes) {
    Doubles sums[kClassMultiple][2];
    for (auto& pair : sums) pair[0] = pair[1] = hn::Zero(kDoubles);
    for (size_t j = 0; j < x.count; ++j) {
      hwy::Prefetch(x.cells + (x.rows + r) * x.count + j * 2 * kLanes);  // The next columns.
      const Doubles first = load(x.cells + j * x.rows + r);
      const Doubles second = load(x.cells + j * x.rows + r + kLanes);
      for (size_t k = 0; k < kClassMultiple; ++k) {
        const Doubles weight = hn::Set(kDoubles, weights[j * width + k]);
        sums[k][0] = hn::MulAdd(first, weight, sums[k][0]);
        sums[k][1] = hn::MulAdd(second, weight, sums[k][1]);
      }
    }
    for (size_t k = 0; k < kClassMultiple; ++k) {
      for (size_t half = 0; half < 2 && k < classes; ++half) {
        double* to = out + k * x.rows + r + half * kLanes;
        hn::StoreU(hn::Add(load(to), sums[k][half]), kDoubles, to);
      }
    }
  }
}

// Twelve sums and their operands fill the sixteen registers of AVX2.
constexpr size_t kDotColumns = 3;

// For the first kDotColumns and kClassMultiple. Where there are fewer, the last is repeated.
template <bool kSquared>
HWY_INLINE void add_class_dots(ColumnMatrix<float> x, const double* factors, size_t width,
                               size_t classes, double* out) {
  Doubles sums[kDotColumns][kClassMultiple];
  for (auto& column : sums) {
    for (Doubles& sum : column) sum = hn::Zero(kDoubles);
  }
  for (size_t r = 0; r < x.rows; r += kLanes) {
    Doubles cells[kDotColumns];
    for (size_t j = 0; j < kDotColumns; ++j) {
      cells[j] = load(x.cells + std::min(j, x.count - 1) * x.rows + r);
      if (kSquared) cells[j] = hn::Mul(cells[j], cells[j]);
    }
    for (size_t k = 0; k < kClassMultiple; ++k) {
      const Doubles factor = load(factors + std::min(k, classes - 1) * x.rows + r);
      for (size_t j = 0; j < kDotColumns; ++j)
        sums[j][k] = hn::MulAdd(cells[j], factor, sums[j][k]);
    }
  }
  for (size_t j = 0; j < kDotColumns; ++j) {
    if (j == x.count) return;
    for (size_t k = 0; k < kClassMultiple; ++k) {
      out[j * width + k] += total(sums[j][k]);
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
      add_class_dots<kSquared>({cells + j * rows, rows, count - j}, factors + k * rows, width,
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

void multiply_classes(const TileCells& x, const double* weights, size_t classes, double* out) {
  constexpr size_t kAtOnce = 32;  // Columns that stay in the L1 cache for all classes.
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
  for (size_t r = 0; r < rows; r += kLanes) {
    Doubles mean = hn::Zero(kDoubles);
    for (size_t at = r; at < outputs * rows; at += rows) {
      mean = hn::MulAdd(load(probabilities + at), load(changes + at), mean);
    }
    const Doubles weight = load(weights + r);
    for (size_t at = r; at < outputs * rows; at += rows) {
      const Doubles rate = hn::Mul(weight, load(probabilities + at));
      hn::StoreU(hn::Mul(rate, hn::Sub(load(changes + at), mean)), kDoubles, changes + at);
    }
  }
}

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

BSP_DEFINE_KERNEL(multiply);
BSP_DEFINE_KERNEL(add_transposed_product);
BSP_DEFINE_KERNEL(add_transposed_squares);
BSP_DEFINE_KERNEL(add_weighted_gram);
BSP_DEFINE_KERNEL(reflect);
BSP_DEFINE_KERNEL(dot);
BSP_DEFINE_KERNEL(dot_floats);
BSP_DEFINE_KERNEL(add_scaled);
BSP_DEFINE_KERNEL(shift_and_scale);
BSP_DEFINE_KERNEL(shift_to_floats);

BSP_DEFINE_KERNEL(multiply_classes);
BSP_DEFINE_KERNEL(add_class_products);
BSP_DEFINE_KERNEL(add_class_squares);
BSP_DEFINE_KERNEL(multiply_softmax_hessian);

}  // namespace bsp::apps
#endif
