#include "apps/linear/feature_matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/common/column_stats.h"
#include "apps/common/kernel.h"
#include "apps/common/sparse.h"

namespace bsp::apps {
namespace {

constexpr double kLargestCell = std::numeric_limits<float>::max() / 4;
constexpr int kFarthestExponent = 50;

Column measure(std::span<const double> cells) {
  const Moments moments = Moments::of(cells);
  return {
      .min = moments.min, .max = moments.max, .mean = moments.mean(), .stddev = moments.stddev()};
}

bool is_extreme(double value) {
  constexpr auto kFarthest = static_cast<double>(uint64_t{1} << kFarthestExponent);
  return std::abs(value) > kFarthest || std::abs(value) < 1 / kFarthest;
}

// A column with such cells holds a huge code for "unknown" or the like, which would hide its other
// values from Newton's method.
bool is_far_below(double cell, double largest) {
  return cell != 0 && std::abs(cell) < 1e-15 * largest;
}

bool is_mostly_far_below(std::span<const double> cells, double largest) {
  const size_t count =
      std::ranges::count_if(cells, [&](double cell) { return is_far_below(cell, largest); });
  return 2 * count > cells.size();
}

[[noreturn]] void refuse_range(const std::string& feature) {
  throw InputError("the values of feature '" + feature +
                   "' span too wide a range; rescale them, or leave them out");
}

class FeatureMatrixBuilder {
 public:
  FeatureMatrixBuilder(Table table, const Schema& schema)
      : encoding_(schema), out_{.rows = table.rows} {
    SparseRows sparse = encoding_.take_sparse(table);
    for (size_t j = 0; j < encoding_.dense_width(); ++j) {
      add_dense(j, std::move(encoding_.cells(table, j)), encoding_.column(j));
      link(j, j);
    }
    const size_t ones = add_sparse(sparse);
    link(encoding_.width(), ones);
    add_dense(encoding_.width(), std::vector<double>(out_.rows, 1), {});
  }

  FeatureMatrix finish() && {
    if (!out_.units.empty()) out_.units.resize(out_.columns.size(), 1);
    out_.dense.reserve(round_up(out_.rows, kRowMultiple) * cells_.size());
    for (size_t first = 0; first < out_.rows; first += kTileRows) {
      const size_t rows = std::min<size_t>(kTileRows, out_.rows - first);
      for (size_t j = 0; j < cells_.size(); ++j) {
        out_.dense.resize(out_.dense.size() + round_up(rows, kRowMultiple));
        shift_to_floats({cells_[j].data() + first, rows}, means_[j], shifts_[j],
                        &out_.dense.back() + 1 - round_up(rows, kRowMultiple));
      }
    }
    return std::move(out_);
  }

 private:
  void link(size_t feature, size_t column) {
    out_.used.push_back(feature);
    out_.columns.push_back(column);
  }

  void add_dense(size_t feature, std::vector<double> cells, const Column& column) {
    const double shift = shift_for(column);
    const double largest = largest_shifted(column);
    const double unit = is_constant(column) ? 1 : unit_for(largest);
    if (largest > kLargestCell && is_mostly_far_below(cells, largest)) {
      refuse_range(encoding_.name(feature));
    }
    if (unit != 1) {
      set_unit(cells_.size(), unit);
      for (double& cell : cells) cell /= unit;
    }
    out_.dense_features.push_back(feature);
    out_.shifts.push_back(shift);
    means_.push_back(column.mean / unit);
    shifts_.push_back(shift / unit);
    cells_.push_back(std::move(cells));
  }

  void set_unit(size_t column, double unit) {
    out_.units.resize(std::max(out_.units.size(), column + 1), 1);
    out_.units[column] = unit;
  }

  // Returns the column that it has left for the ones.
  size_t add_sparse(SparseRows& rows) {
    const size_t first = cells_.size();
    if (rows.indices.empty()) return first;
    const UsedFeatures used = renumber(rows.indices, encoding_.width() - first);
    std::vector<uint32_t> counts(used.features.size());
    for (const uint32_t number : rows.indices) ++counts[number];
    const auto is_common = [&](uint32_t number) {
      return 2 * uint64_t{counts[number]} > out_.rows;
    };

    std::vector<uint32_t> columns(counts.size());
    std::vector<uint32_t> common;
    for (size_t i = 0; i < used.features.size(); ++i) {
      if (!is_common(used.numbers[i])) continue;
      columns[used.numbers[i]] = first + common.size();
      common.push_back(first + used.features[i]);
    }
    const size_t ones = first + common.size();
    for (uint32_t number = 0, next = ones + 1; number < counts.size(); ++number) {
      if (!is_common(number)) columns[number] = next++;
    }
    for (size_t i = 0; i < used.features.size(); ++i) {
      link(first + used.features[i], columns[used.numbers[i]]);
    }

    std::vector<std::vector<double>> cells(common.size(), std::vector<double>(out_.rows));
    size_t kept = 0;
    for (size_t row = 0, i = 0; row < out_.rows; rows.offsets[++row] = kept) {
      for (; i < rows.offsets[row + 1]; ++i) {
        const uint32_t column = columns[rows.indices[i]];
        if (column < ones) cells[column - first][row] = rows.values[i];
        rows.indices[kept] = column;
        rows.values[kept] = rows.values[i];
        kept += column > ones;
      }
    }
    for (size_t j = 0; j < common.size(); ++j) {
      const Column column = measure(cells[j]);
      if (is_constant(column)) {
        out_.constants.push_back(cells_.size());
        std::ranges::fill(cells[j], shift_for(column));
      }
      add_dense(common[j], std::move(cells[j]), column);
    }
    keep_entries(rows, kept);
    return ones;
  }

  void choose_units(std::span<const uint32_t> columns, std::span<double> values) {
    std::vector<double> largest(out_.columns.size() + 1);
    for (size_t i = 0; i < values.size(); ++i) {
      largest[columns[i]] = std::max(largest[columns[i]], std::abs(values[i]));
    }
    for (size_t i = 0; i < values.size(); ++i) {
      const double own = largest[columns[i]];
      if (own > kLargestCell && is_far_below(values[i], own)) {
        const auto link = std::ranges::find(out_.columns, columns[i]);
        refuse_range(encoding_.name(out_.used[link - out_.columns.begin()]));
      }
      const double unit = unit_for(own);
      if (unit != 1) set_unit(columns[i], unit);
      values[i] /= unit;
    }
  }

  void keep_entries(SparseRows& rows, size_t count) {
    if (count == 0) return;
    const std::span<double> values(rows.values.data(), count);
    if (std::ranges::count_if(values, is_extreme) > 0) choose_units(rows.indices, values);
    out_.offsets = std::move(rows.offsets);
    out_.indices.assign(rows.indices.data(), rows.indices.data() + count);
    out_.values.assign(values.begin(), values.end());
  }

  Encoding encoding_;
  FeatureMatrix out_;
  std::vector<std::vector<double>> cells_;
  std::vector<double> means_;  // These two are in each column's unit, like its cells.
  std::vector<double> shifts_;
};

}  // namespace

double unit_for(double largest) {
  if (!std::isnormal(largest)) return 1;
  const int exponent = std::ilogb(largest);
  return std::ldexp(1, exponent - std::clamp(exponent, -kFarthestExponent, kFarthestExponent));
}

FeatureMatrix FeatureMatrix::encode(Table table, const Schema& schema) {
  return FeatureMatrixBuilder(std::move(table), schema).finish();
}

}  // namespace bsp::apps
