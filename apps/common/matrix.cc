#include "apps/common/matrix.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/common/matrix.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Wide = hn::CappedTag<float, 2 * kWidthMultiple>;
using Narrow = hn::CappedTag<float, kWidthMultiple>;  // Divides every width.
constexpr size_t kWideLanes = hn::MaxLanes(Wide());
constexpr size_t kNarrowLanes = hn::MaxLanes(Narrow());

// Twelve sums and their operands fill the sixteen registers of AVX2.
constexpr size_t kTileRows = 4;
constexpr size_t kTileVectors = 3;
// Cells of the right operand that stay in cache while all of the left one passes.
constexpr size_t kCachedCells = 12 << 10;

// What a row of sums starts from: `out` itself, or with a stride of 0 a bias.
struct InitialSums {
  const float* cells;
  size_t stride;
};

template <class Tag, size_t kRows, size_t kVectors>
HWY_INLINE void add_tile(StridedMatrix left, Matrix<const float> right, InitialSums start,
                         float* out, size_t column) {
  constexpr Tag kTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  out += column;
  hn::Vec<Tag> sums[kRows][kVectors];
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t j = 0; j < kVectors; ++j) {
      sums[i][j] = hn::LoadU(kTag, start.cells + i * start.stride + column + j * kLanes);
    }
  }
  const float* from = right.cells + column;
  for (size_t k = 0; k < right.rows; ++k, from += right.width, left.cells += left.column_stride) {
    hn::Vec<Tag> factors[kVectors];
    for (size_t j = 0; j < kVectors; ++j) factors[j] = hn::LoadU(kTag, from + j * kLanes);
    for (size_t i = 0; i < kRows; ++i) {
      const auto cell = hn::Set(kTag, left.cells[i * left.row_stride]);
      for (size_t j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(cell, factors[j], sums[i][j]);
    }
  }
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t j = 0; j < kVectors; ++j) {
      hn::StoreU(sums[i][j], kTag, out + i * right.width + j * kLanes);
    }
  }
}

template <size_t kRows>
HWY_NOINLINE void add_tiles(StridedMatrix left, Matrix<const float> right, InitialSums start,
                            float* out) {
  size_t column = 0;
  const auto vectors_left = [&] { return (right.width - column) / kWideLanes; };
  // A tile one vector wide waits for its own sums, so four vectors go as two and two.
  for (; vectors_left() == kTileVectors || vectors_left() > 4;
       column += kTileVectors * kWideLanes) {
    add_tile<Wide, kRows, kTileVectors>(left, right, start, out, column);
  }
  for (; vectors_left() >= 2; column += 2 * kWideLanes) {
    add_tile<Wide, kRows, 2>(left, right, start, out, column);
  }
  for (; column < right.width; column += kNarrowLanes) {
    add_tile<Narrow, kRows, 1>(left, right, start, out, column);
  }
}

void multiply_from(StridedMatrix left, Matrix<const float> right, InitialSums start,
                   Matrix<float> out) {
  const size_t depth = std::max<size_t>(kCachedCells / right.width, 24);
  size_t first = 0;
  do {
    const Matrix<const float> block{right.row(first), std::min(depth, right.rows - first),
                                    right.width};
    for (size_t row = 0; row < out.rows; row += kTileRows) {
      const StridedMatrix factors{left.cells + row * left.row_stride + first * left.column_stride,
                                  left.row_stride, left.column_stride};
      constexpr std::array kByRows = {add_tiles<1>, add_tiles<2>, add_tiles<3>,
                                      add_tiles<kTileRows>};
      kByRows[std::min(out.rows - row, kTileRows) - 1](
          factors, block, {start.cells + row * start.stride, start.stride}, out.row(row));
    }
    start = {out.cells, out.width};
    first += depth;
  } while (first < right.rows);
}

void set_product(StridedMatrix left, Matrix<const float> right, const float* bias,
                 Matrix<float> out) {
  multiply_from(left, right, {bias, 0}, out);
}

void add_product(StridedMatrix left, Matrix<const float> right, Matrix<float> out) {
  multiply_from(left, right, {out.cells, out.width}, out);
}

template <size_t kRows, size_t kColumns>
HWY_INLINE void add_dot_tile(const float* left, const float* right, size_t depth, float* out,
                             size_t out_width) {
  constexpr Narrow kTag;
  hn::Vec<Narrow> sums[kRows][kColumns];
  for (auto& row : sums) std::fill_n(row, kColumns, hn::Zero(kTag));
  for (size_t k = 0; k < depth; k += kNarrowLanes) {
    hn::Vec<Narrow> factors[kColumns];
    for (size_t j = 0; j < kColumns; ++j) factors[j] = hn::LoadU(kTag, right + j * depth + k);
    for (size_t i = 0; i < kRows; ++i) {
      const auto cells = hn::LoadU(kTag, left + i * depth + k);
      for (size_t j = 0; j < kColumns; ++j) sums[i][j] = hn::MulAdd(cells, factors[j], sums[i][j]);
    }
  }
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t j = 0; j < kColumns; ++j) {
      out[i * out_width + j] += hn::GetLane(hn::SumOfLanes(kTag, sums[i][j]));
    }
  }
}

template <size_t kColumns>
HWY_NOINLINE void add_dot_tiles(Matrix<const float> left, const float* right, float* out,
                                size_t out_width) {
  size_t row = 0;
  for (; row + kTileRows <= left.rows; row += kTileRows) {
    add_dot_tile<kTileRows, kColumns>(left.row(row), right, left.width, out + row * out_width,
                                      out_width);
  }
  for (; row < left.rows; ++row) {
    add_dot_tile<1, kColumns>(left.row(row), right, left.width, out + row * out_width, out_width);
  }
}

void add_dot_products(Matrix<const float> left, Matrix<const float> right, Matrix<float> out) {
  size_t column = 0;
  for (; column + kTileVectors <= right.rows; column += kTileVectors) {
    add_dot_tiles<kTileVectors>(left, right.row(column), out.cells + column, out.width);
  }
  for (; column < right.rows; ++column) {
    add_dot_tiles<1>(left, right.row(column), out.cells + column, out.width);
  }
}

void add_sparse_product(std::span<const SparseCell> left, bool transposed,
                        Matrix<const float> right, Matrix<float> out) {
  constexpr Narrow kTag;
  for (const SparseCell& entry : left) {
    const float* from = right.row(transposed ? entry.row : entry.column);
    float* to = out.row(transposed ? entry.column : entry.row);
    const auto value = hn::Set(kTag, entry.value);
    for (size_t j = 0; j < out.width; j += kNarrowLanes) {
      hn::StoreU(hn::MulAdd(value, hn::LoadU(kTag, from + j), hn::LoadU(kTag, to + j)), kTag,
                 to + j);
    }
  }
}

}  // namespace bsp::apps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps {

BSP_DEFINE_KERNEL(set_product);
BSP_DEFINE_KERNEL(add_product);
BSP_DEFINE_KERNEL(add_dot_products);
BSP_DEFINE_KERNEL(add_sparse_product);

}  // namespace bsp::apps
#endif
