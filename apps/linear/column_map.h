#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "apps/common/scale.h"
#include "apps/linear/loss.h"

namespace bsp::apps {

// Between the model's parameters and one partition's columns, which are fewer, in another order,
// and perhaps shifted by other amounts. The parameters come output after output, whereas a column
// has its outputs side by side.
class ColumnMap {
 public:
  ColumnMap(const LinearRows& examples, const Normalization& frame)
      : features_(examples.features),
        frame_(frame),
        outputs_(examples.outputs),
        width_(padded_outputs(outputs_)),
        stride_(features_.used.back() + size_t{1}),
        ones_(features_.shifts.size() - 1),
        offsets_(features_.shifts) {
    const std::vector<uint32_t>& dense = features_.dense_features;
    for (size_t i = 0, j = 0; i < frame.shifts.features.size(); ++i) {
      while (dense[j] < frame.shifts.features[i]) ++j;
      if (dense[j] == frame.shifts.features[i]) {
        offsets_[j] -= frame.shifts.amounts[i];
      } else {
        unshifted_.push_back(i);
      }
    }
    for (const uint32_t j : features_.constants) {
      const double ours = features_.shifts[j];
      const double common = ours - offsets_[j];
      if (is_constant(std::min(ours, common), std::max(ours, common))) offsets_[j] = 0;
    }
    for (size_t j = 0; j < ones_; ++j) offsets_[j] /= unit(j);
  }

  size_t columns() const { return features_.columns.size(); }
  size_t size() const { return width_ * columns(); }
  // What each dense column lacks to be the feature that the parameters apply to, in its unit.
  std::span<const double> offsets() const { return offsets_; }

  template <class T>
  void gather(std::span<const T> parameters, double* out) const {
    const uint32_t* used = features_.used.data();
    const uint32_t* column_of = features_.columns.data();
    for_each_run([&](size_t k, size_t first, size_t last) {
      const T* in = &parameters[k * stride_];
      for (size_t i = first; i < last; ++i) out[column_of[i] * width_ + k] = in[used[i]];
    });
    multiply_by_units(out);
    for (size_t k = 0; k < outputs_; ++k) {
      double& intercept = out[ones_ * width_ + k];
      for (size_t j = 0; j < ones_; ++j) intercept += offsets_[j] * out[j * width_ + k];
      for (const size_t i : unshifted_) {
        intercept -= frame_.shifts.amounts[i] * parameters[k * stride_ + frame_.shifts.features[i]];
      }
    }
    // Whatever was there could be slow to multiply.
    for (size_t k = outputs_; k < width_; ++k) {
      for (size_t at = k; at < size(); at += width_) out[at] = 0;
    }
  }

  // For sums over the rows of a factor times each column. They are changed on the way.
  template <class T>
  void scatter_sums(double* sums, SparseSum<T>& out) const {
    const double* of_ones = sums + ones_ * width_;
    for (size_t j = 0; j < ones_; ++j) {
      for (size_t k = 0; k < outputs_; ++k) sums[j * width_ + k] += offsets_[j] * of_ones[k];
    }
    multiply_by_units(sums);
    scatter(sums, out);
  }

  // For those of each column's square. `sums` have the same factors, and are not yet scattered.
  void scatter_squares(double* squares, const double* sums, SparseSum<float>& out) const {
    const double* of_ones = sums + ones_ * width_;
    for (size_t j = 0; j < ones_; ++j) {
      for (size_t k = 0, at = j * width_; k < outputs_; ++k, ++at) {
        squares[at] += offsets_[j] * (2 * sums[at] + offsets_[j] * of_ones[k]);
      }
    }
    multiply_by_units(squares);
    multiply_by_units(squares);
    scatter(squares, out);
  }

  // From squares that Tile::add_gram() has filled, to triangles.
  void scatter_grams(const double* grams, size_t count, SumArray<double>& out) const {
    out.resize(count * triangle(stride_));
    for (size_t block = 0; block < count; ++block, grams += columns() * columns()) {
      for (size_t i = 0; i < columns(); ++i) {
        double* row = &out[block * triangle(stride_) + triangle(features_.used[i])];
        for (size_t j = 0; j <= i; ++j) {
          const auto [left, top] = std::minmax(features_.columns[i], features_.columns[j]);
          row[features_.used[j]] =
              frame_.share * grams[top * columns() + left] * unit(top) * unit(left);
        }
      }
    }
  }

 private:
  double unit(size_t column) const { return features_.units.empty() ? 1 : features_.units[column]; }

  void multiply_by_units(double* cells) const {
    for (size_t column = 0; column < features_.units.size(); ++column) {
      for (size_t k = 0; k < outputs_; ++k) cells[column * width_ + k] *= features_.units[column];
    }
  }

  // Calls visit(output, first, last) for runs of the used features, so short that their columns
  // stay in the cache from one output to the next.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    constexpr size_t kRun = 128;
    for (size_t first = 0; first < columns(); first += kRun) {
      for (size_t k = 0; k < outputs_; ++k) visit(k, first, std::min(first + kRun, columns()));
    }
  }

  template <class T>
  void scatter(const double* sums, SparseSum<T>& out) const {
    const size_t count = columns();
    const auto room = out.assign(outputs_ * stride_, outputs_ * count);
    const double share = frame_.share;
    const uint32_t* used = features_.used.data();
    const uint32_t* column_of = features_.columns.data();
    for_each_run([&](size_t k, size_t first, size_t last) {
      uint32_t* places = room.first + k * count;
      T* values = room.second + k * count;
      const auto start = static_cast<uint32_t>(k * stride_);
      for (size_t i = first; i < last; ++i) places[i] = start + used[i];
      for (size_t i = first; i < last; ++i) {
        values[i] = static_cast<T>(share * sums[column_of[i] * width_ + k]);
      }
    });
  }

  const FeatureMatrix& features_;
  const Normalization& frame_;
  size_t outputs_;
  size_t width_;
  size_t stride_;
  size_t ones_;
  std::vector<double> offsets_;
  // Shifts of features that most of these rows lack, which only validation rows can.
  std::vector<size_t> unshifted_;
};

}  // namespace bsp::apps
