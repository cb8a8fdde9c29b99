#include "apps/linreg/design_matrix.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "apps/common/encoding.h"
#include "apps/common/scratch.h"
#include "apps/linear/feature_matrix.h"

namespace bsp::apps {

DesignMatrix::DesignMatrix(const Schema& schema) {
  const Encoding encoding(schema);
  shifts.assign(encoding.width() + 2, 0);
  scales.assign(shifts.size(), 1);
  const auto set = [&](size_t j, const Column& column) {
    shifts[j] = shift_for(column);
    const double largest = std::max(column.max - shifts[j], shifts[j] - column.min);
    if (std::isnormal(largest)) scales[j] = std::ldexp(1, -std::ilogb(largest));
  };
  for (size_t j = 0; j < encoding.dense_columns().size(); ++j) {
    set(1 + j, schema.columns[encoding.dense_columns()[j]]);
  }
  set(shifts.size() - 1, schema.columns[schema.find(Column::Role::kLabel).value()]);
}

RFactor DesignMatrix::factorise(const DesignRows& input, const Schema& schema) const {
  const auto& [table, labels, weights] = input.rows;
  const SparseRows& sparse = input.sparse;
  const std::vector<size_t> dense = Encoding(schema).dense_columns();
  const size_t size = shifts.size();
  RFactor triangle = RFactor::zeros(size);
  thread_local Scratch<double> scratch;
  for (size_t first = 0; first < table.rows; first += RFactor::kBlockRows) {
    const size_t rows = std::min<size_t>(RFactor::kBlockRows, table.rows - first);
    const size_t height = round_up(rows, kRowMultiple);
    double* block = scratch.take(size * height);
    const auto copy = [&](size_t j, const double* cells, double mean) {
      standardise({cells + first, rows}, mean, shifts[j], scales[j], block + j * height);
    };
    const size_t first_unwritten = rows < height ? 0 : 1 + dense.size();
    std::fill(block + first_unwritten * height, block + size * height, 0.0);
    std::fill_n(block, rows, 1.0);
    for (size_t j = 0; j < dense.size(); ++j) {
      copy(1 + j, table.numbers[dense[j]].data(), schema.columns[dense[j]].mean);
    }
    for (size_t r = 0; r < rows && !sparse.offsets.empty(); ++r) {
      for (size_t i = sparse.offsets[first + r]; i < sparse.offsets[first + r + 1]; ++i) {
        block[(1 + dense.size() + sparse.indices[i]) * height + r] = sparse.values[i];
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
    triangle.absorb(block, height);
  }
  return triangle;
}

Residuals DesignMatrix::residuals(const DesignRows& input, const Schema& schema,
                                  const LinearModel& model) const {
  using Wide = long double;
  const Table& table = input.rows.table;
  const SparseRows& sparse = input.sparse;
  const std::vector<size_t> dense = Encoding(schema).dense_columns();
  std::vector<Wide> sums(shifts.size() - 1);
  for (size_t r = 0; r < table.rows; ++r) {
    const auto for_each_cell = [&](const auto& visit) {
      for (size_t j = 0; j < dense.size(); ++j) {
        visit(j, Wide{filled(table.numbers[dense[j]][r], schema.columns[dense[j]])});
      }
      if (sparse.offsets.empty()) return;
      for (size_t i = sparse.offsets[r]; i < sparse.offsets[r + 1]; ++i) {
        visit(dense.size() + sparse.indices[i], Wide{sparse.values[i]});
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
