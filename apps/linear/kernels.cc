#include "apps/linear/kernels.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>

#include "apps/common/scratch.h"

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
HWY_INLINE void add_dots(ColumnMatrix<float> x, const double* factors, double* out) {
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

void add_transposed_product(ColumnMatrix<float> x, const double* factors, double* out) {
  add_dots<false>(x, factors, out);
}

void add_transposed_squares(ColumnMatrix<float> x, const double* factors, double* out) {
  add_dots<true>(x, factors, out);
}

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
double dot(std::span<const T> a, std::span<const double> b) {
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
constexpr auto& dot_of_doubles = dot<double>;
constexpr auto& dot_of_floats = dot<float>;

void add_scaled(std::span<double> into, double factor, std::span<const double> from) {
  for (size_t i = 0; i < into.size(); ++i) into[i] += factor * from[i];
}

void standardise(std::span<const double> cells, double mean, double shift, double scale,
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

void narrow(std::span<const double> cells, double mean, double shift, float* out) {
  const auto gap = static_cast<float>(mean - shift);
  for (size_t i = 0; i < cells.size(); ++i) {
    const auto cell = static_cast<float>(cells[i] - shift);
    out[i] = std::isnan(cell) ? gap : cell;
  }
}

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

HWY_EXPORT(multiply);
void multiply(ColumnMatrix<float> x, const double* weights, double* out) {
  HWY_DYNAMIC_DISPATCH(multiply)(x, weights, out);
}

HWY_EXPORT(add_transposed_product);
void add_transposed_product(ColumnMatrix<float> x, const double* factors, double* out) {
  HWY_DYNAMIC_DISPATCH(add_transposed_product)(x, factors, out);
}

HWY_EXPORT(add_transposed_squares);
void add_transposed_squares(ColumnMatrix<float> x, const double* factors, double* out) {
  HWY_DYNAMIC_DISPATCH(add_transposed_squares)(x, factors, out);
}

HWY_EXPORT(add_weighted_gram);
void add_weighted_gram(ColumnMatrix<double> x, const double* factors, double* out,
                       size_t out_stride) {
  HWY_DYNAMIC_DISPATCH(add_weighted_gram)(x, factors, out, out_stride);
}

HWY_EXPORT(reflect);
void reflect(const Reflection& reflection, double* heads, double* tails, size_t rows,
             size_t count) {
  HWY_DYNAMIC_DISPATCH(reflect)(reflection, heads, tails, rows, count);
}

HWY_EXPORT(dot_of_doubles);
double dot(std::span<const double> a, std::span<const double> b) {
  return HWY_DYNAMIC_DISPATCH(dot_of_doubles)(a, b);
}

HWY_EXPORT(dot_of_floats);
double dot(std::span<const float> a, std::span<const double> b) {
  return HWY_DYNAMIC_DISPATCH(dot_of_floats)(a, b);
}

HWY_EXPORT(add_scaled);
void add_scaled(std::span<double> into, double factor, std::span<const double> from) {
  HWY_DYNAMIC_DISPATCH(add_scaled)(into, factor, from);
}

HWY_EXPORT(standardise);
void standardise(std::span<const double> cells, double mean, double shift, double scale,
                 double* out) {
  HWY_DYNAMIC_DISPATCH(standardise)(cells, mean, shift, scale, out);
}

HWY_EXPORT(narrow);
void narrow(std::span<const double> cells, double mean, double shift, float* out) {
  HWY_DYNAMIC_DISPATCH(narrow)(cells, mean, shift, out);
}

}  // namespace bsp::apps
#endif
