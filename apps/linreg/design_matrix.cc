#include "apps/linreg/design_matrix.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "apps/common/encoding.h"
#include "apps/common/kernel.h"
#include "apps/linear/kernels.h"

namespace bsp::apps {
namespace {

// With fewer rows than columns, the remainders shrink towards subnormal numbers, which lack digits.
constexpr double kLeastSquares = 1e-250;

}  // namespace

double RFactor::length(size_t column, size_t first_row) const {
  double squares = 0;
  for (size_t i = first_row; i <= column; ++i) squares += row(i)[column] * row(i)[column];
  return std::sqrt(squares);
}

void RFactor::absorb(double* block, size_t height, size_t first) {
  for (size_t j = first; j < size; ++j) {
    double* column = block + j * height;
    const double squares = dot({column, height}, {column, height});
    if (squares < kLeastSquares) continue;
    double* top = row(j);
    const double diagonal = -std::copysign(std::sqrt(top[j] * top[j] + squares), top[j]);
    const double head = top[j] - diagonal;
    top[j] = diagonal;
    reflect({head, column, -1 / (diagonal * head)}, top + j + 1, column + height, height,
            size - j - 1);
  }
}

void RFactor::reduce(const RFactor& other) {
  if (size == 0) {
    *this = other;
    return;
  }
  thread_local Scratch<double> scratch;
  for (size_t first = 0; first < other.size; first += kBlockRows) {
    const size_t rows = std::min<size_t>(kBlockRows, size - first);
    const size_t height = round_up(rows, kRowMultiple);
    double* block = scratch.take(size * height);
    std::fill(block + first * height, block + size * height, 0.0);
    for (size_t i = first; i < first + rows; ++i) {
      for (size_t j = i; j < size; ++j) block[j * height + i - first] = other.row(i)[j];
    }
    absorb(block, height, first);
  }
}

DesignMatrix::DesignMatrix(const Schema& schema) : encoding(schema) {
  shifts.assign(encoding.width() + 2, 0);
  scales.assign(shifts.size(), 1);
  const auto set = [&](size_t j, const Column& column) {
    shifts[j] = shift_for(column);
    const double largest = largest_shifted(column);
    if (std::isnormal(largest)) scales[j] = std::ldexp(1, -std::ilogb(largest));
  };
  for (size_t j = 0; j < encoding.dense_width(); ++j) set(1 + j, encoding.column(j));
  set(shifts.size() - 1, label_column(schema));
}

RFactor DesignMatrix::factorise(const DesignRows& input) const {
  const auto& [table, labels, weights] = input.rows;
  const SparseRows& sparse = input.sparse;
  const size_t dense = encoding.dense_width();
  const size_t size = shifts.size();
  RFactor factor = RFactor::zeros(size);
  thread_local Scratch<double> scratch;
  for (size_t first = 0; first < table.rows; first += RFactor::kBlockRows) {
    const size_t rows = std::min<size_t>(RFactor::kBlockRows, table.rows - first);
    const size_t height = round_up(rows, kRowMultiple);
    double* block = scratch.take(size * height);
    const auto copy = [&](size_t j, const double* cells, double mean) {
      shift_and_scale({cells + first, rows}, mean, shifts[j], scales[j], block + j * height);
    };
    const size_t first_unwritten = rows < height ? 0 : 1 + dense;
    std::fill(block + first_unwritten * height, block + size * height, 0.0);
    std::fill_n(block, rows, 1.0);
    for (size_t j = 0; j < dense; ++j) {
      copy(1 + j, encoding.cells(table, j).data(), encoding.column(j).mean);
    }
    for (size_t r = 0; r < rows && !sparse.offsets.empty(); ++r) {
      for (size_t i = sparse.offsets[first + r]; i < sparse.offsets[first + r + 1]; ++i) {
        block[(1 + dense + sparse.indices[i]) * height + r] = sparse.values[i];
      }
    }
    copy(size - 1, labels.data(), 0);
    if (!weights.empty()) {
      std::array<double, RFactor::kBlockRows> roots{};
      for (size_t r = 0; r < rows; ++r) roots[r] = std::sqrt(weights[first + r]);
      for (size_t j = 0; j < size; ++j) {
        for (size_t r = 0; r < rows; ++r) block[j * height + r] *= roots[r];
      }
    }
    factor.absorb(block, height);
  }
  return factor;
}

Residuals DesignMatrix::residuals(const DesignRows& input, const LinearModel& model) const {
  using Wide = long double;
  const Table& table = input.rows.table;
  const SparseRows& sparse = input.sparse;
  const size_t dense = encoding.dense_width();
  std::vector<Wide> sums(shifts.size() - 1);
  for (size_t r = 0; r < table.rows; ++r) {
    const auto for_each_cell = [&](const auto& visit) {
      for (size_t j = 0; j < dense; ++j) {
        visit(j, Wide{filled(encoding.cells(table, j)[r], encoding.column(j))});
      }
      if (sparse.offsets.empty()) return;
      for (size_t i = sparse.offsets[r]; i < sparse.offsets[r + 1]; ++i) {
        visit(dense + sparse.indices[i], Wide{sparse.values[i]});
      }
    };
    Wide residual = Wide{input.rows.labels[r]} - model.intercepts[0];
    for_each_cell([&](size_t j, Wide cell) { residual -= cell * model.weights[0][j]; });
    if (!input.rows.weights.empty()) residual *= input.rows.weights[r];
    sums[0] += residual;
    for_each_cell([&](size_t j, Wide cell) { sums[1 + j] += (cell - shifts[1 + j]) * residual; });
  }
  Residuals out;
  for (const Wide sum : sums) {
    const auto rounded = static_cast<double>(sum);
    out.products.push_back({rounded, static_cast<double>(sum - rounded)});
  }
  return out;
}

void Residuals::reduce(const Residuals& other) {
  products.resize(other.products.size());
  for (size_t j = 0; j < products.size(); ++j) products[j].add(other.products[j]);
}

}  // namespace bsp::apps
