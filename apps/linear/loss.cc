#include "apps/linear/loss.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "apps/common/column_stats.h"
#include "apps/common/kernel.h"

namespace bsp::apps {
namespace {

// Maps between the model's parameters and one partition's columns, which are fewer, in another
// order, and perhaps shifted by other amounts. The parameters come output after output, whereas a
// column has its outputs side by side.
class ColumnMap {
 public:
  ColumnMap(const LinearRows& examples, const Normalization& normalization)
      : features_(examples.features),
        normalization_(normalization),
        outputs_(examples.outputs),
        width_(padded_outputs(outputs_)),
        stride_(features_.used.back() + size_t{1}),
        ones_(features_.shifts.size() - 1),
        offsets_(features_.shifts) {
    const std::vector<uint32_t>& dense = features_.dense_features;
    for (size_t i = 0, j = 0; i < normalization.shifts.features.size(); ++i) {
      while (dense[j] < normalization.shifts.features[i]) ++j;
      if (dense[j] == normalization.shifts.features[i]) {
        offsets_[j] -= normalization.shifts.amounts[i];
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
  // What to add to each dense column, in its unit, to get the feature that the parameters apply to.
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
        intercept -= normalization_.shifts.amounts[i] *
                     parameters[k * stride_ + normalization_.shifts.features[i]];
      }
    }
    // Old values in the padding could be subnormal, which is slow to multiply.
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
              normalization_.share * grams[top * columns() + left] * unit(top) * unit(left);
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
    const double share = normalization_.share;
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
  const Normalization& normalization_;
  size_t outputs_;
  size_t width_;
  size_t stride_;
  size_t ones_;
  std::vector<double> offsets_;
  // Shifts of features that most of these rows lack, which only validation rows can.
  std::vector<size_t> unshifted_;
};

// Up to kTileRows rows of FeatureMatrix. Arrays over rows have padded_rows() elements, and factors
// are 0 in the padding. The other arrays are over the columns. kernels.h lays out several
// outputs.
class Tile {
 public:
  Tile(const FeatureMatrix& features, size_t first_row)
      : features_(features),
        rows_(std::min<size_t>(kTileRows, features.rows - first_row)),
        dense_{features.dense.data() + first_row * features.shifts.size(),
               round_up(rows_, kRowMultiple), features.shifts.size()} {
    if (!features.offsets.empty())
      offsets_ = std::span(features.offsets).subspan(first_row, rows_ + 1);
  }

  size_t rows() const { return rows_; }
  size_t padded_rows() const { return dense_.rows; }

  // out = tile * weights
  void multiply(const double* weights, size_t outputs, double* out) const {
    if (outputs > 1) return multiply_classes(cells(), weights, outputs, out);
    apps::multiply(dense_, weights, out);
    const uint32_t* indices = features_.indices.data();
    const float* values = features_.values.data();
    for (size_t r = 0; r + 1 < offsets_.size(); ++r) {
      double even = 0;  // Two sums, so that additions overlap.
      double odd = 0;
      size_t i = offsets_[r];
      for (; i + 1 < offsets_[r + 1]; i += 2) {
        even += values[i] * weights[indices[i]];
        odd += values[i + 1] * weights[indices[i + 1]];
      }
      if (i < offsets_[r + 1]) even += values[i] * weights[indices[i]];
      out[r] += even + odd;
    }
  }

  // out += transpose(tile) * factors
  void add_transposed_product(const double* factors, size_t outputs, double* out) const {
    if (outputs > 1) return add_class_products(cells(), factors, outputs, out);
    apps::add_transposed_product(dense_, factors, out);
    add_sparse<false>(factors, out);
  }

  // The same with each cell squared.
  void add_transposed_squares(const double* factors, size_t outputs, double* out) const {
    if (outputs > 1) return add_class_squares(cells(), factors, outputs, out);
    apps::add_transposed_squares(dense_, factors, out);
    add_sparse<true>(factors, out);
  }

  // The dense columns in doubles, each plus its element of `offsets`.
  ColumnMatrix<double> widen(std::span<const double> offsets, double* out) const {
    const size_t height = padded_rows();
    for (size_t j = 0; j < dense_.count; ++j) {
      const double offset = offsets[j];
      for (size_t i = j * height; i < (j + 1) * height; ++i) out[i] = dense_.cells[i] + offset;
    }
    return {out, height, dense_.count};
  }

  // out += transpose(tile) * diagonal(factors) * tile, in the lower triangle of a square.
  void add_gram(ColumnMatrix<double> widened, const double* factors, double* out) const {
    const size_t size = features_.columns.size();
    add_weighted_gram(widened, factors, out, size);
    const uint32_t* indices = features_.indices.data();
    const float* values = features_.values.data();
    thread_local Scratch<double> scratch;
    double* row = scratch.take(widened.count);
    for (size_t r = 0; r + 1 < offsets_.size(); ++r) {
      if (offsets_[r] == offsets_[r + 1]) continue;
      for (size_t j = 0; j < widened.count; ++j) row[j] = widened.cells[j * widened.rows + r];
      for (size_t i = offsets_[r]; i < offsets_[r + 1]; ++i) {
        const double factor = factors[r] * values[i];
        for (size_t j = 0; j < widened.count; ++j) out[indices[i] * size + j] += factor * row[j];
        for (size_t j = offsets_[r]; j <= i; ++j) {
          const auto [left, top] = std::minmax(indices[i], indices[j]);
          out[top * size + left] += factor * values[j];
        }
      }
    }
  }

 private:
  template <bool kSquared>
  void add_sparse(const double* factors, double* out) const {
    const uint32_t* indices = features_.indices.data();
    const float* values = features_.values.data();
    for (size_t r = 0; r + 1 < offsets_.size(); ++r) {
      const double factor = factors[r];
      for (size_t i = offsets_[r]; i < offsets_[r + 1]; ++i) {
        const double value = values[i];
        out[indices[i]] += factor * (kSquared ? value * value : value);
      }
    }
  }

  TileCells cells() const {
    return {dense_, offsets_, features_.indices.data(), features_.values.data()};
  }

  const FeatureMatrix& features_;
  size_t rows_;
  ColumnMatrix<float> dense_;
  std::span<const uint64_t> offsets_;
};

using PerRow = std::array<double, kTileRows>;

// One tile of examples.
class TileLoss {
 public:
  TileLoss(const LinearRows& examples, size_t first_row)
      : tile_(examples.features, first_row),
        rows_(tile_.padded_rows()),
        outputs_(examples.outputs),
        columns_(examples.features.columns.size()),
        view_{examples.task, outputs_, rows_, &examples.labels[first_row],
              &examples.weights[first_row]} {}

  size_t rows() const { return tile_.rows(); }
  size_t padded_rows() const { return rows_; }
  double weight() const { return std::accumulate(view_.weights, view_.weights + rows_, 0.0); }

  void multiply(const double* vector, double* out) const { tile_.multiply(vector, outputs_, out); }

  // Returns the loss.
  double predict(const double* point, double* predictions, MarginRange* margins) const {
    multiply(point, predictions);
    if (margins != nullptr) add_margins(predictions, *margins);
    return activate(view_, predictions);
  }

  void add_gradient(const double* predictions, double* out) const {
    double* slopes = per_score();
    differentiate<double>(view_, predictions, slopes, nullptr);
    tile_.add_transposed_product(slopes, outputs_, out);
  }

  void add_diagonal(const double* predictions, double* squares, double* sums) const {
    double* factors = per_score();
    for (size_t k = 0; k < outputs_; ++k) {
      std::copy_n(curvatures(predictions, k, k).data(), rows_, factors + k * rows_);
    }
    tile_.add_transposed_squares(factors, outputs_, squares);
    tile_.add_transposed_product(factors, outputs_, sums);
  }

  void add_block(const double* predictions, const ColumnMap& map, double* out) const {
    PerRow mean{};
    for (size_t k = 0; k < outputs_; ++k) {
      const PerRow factors = curvatures(predictions, k, k);
      for (size_t r = 0; r < rows_; ++r) mean[r] += factors[r] / static_cast<double>(outputs_);
    }
    tile_.add_gram(widen(map), mean.data(), out);
  }

  void add_hessian(const double* predictions, const ColumnMap& map, double* out) const {
    const ColumnMatrix<double> widened = widen(map);
    for (size_t k = 0; k < outputs_; ++k) {
      for (size_t l = 0; l <= k; ++l, out += columns_ * columns_) {
        tile_.add_gram(widened, curvatures(predictions, k, l).data(), out);
      }
    }
  }

  void add_product(const double* predictions, const double* vector, double* out) const {
    double* changes = per_score();
    multiply(vector, changes);
    if (view_.task == Task::kRegression) {
      for (size_t r = 0; r < rows_; ++r) changes[r] *= view_.weights[r];
    } else {
      multiply_softmax_hessian(predictions, view_.weights, rows_, outputs_, changes);
    }
    tile_.add_transposed_product(changes, outputs_, out);
  }

 private:
  double* per_score() const {
    thread_local Scratch<double> scratch;
    return scratch.take(outputs_ * rows_);
  }

  ColumnMatrix<double> widen(const ColumnMap& map) const {
    thread_local Scratch<double> scratch;
    return tile_.widen(map.offsets(), scratch.take(map.offsets().size() * rows_));
  }

  void add_margins(const double* scores, MarginRange& margins) const {
    for (size_t r = 0; r < rows(); ++r) {
      const auto own = static_cast<size_t>(view_.labels[r]);
      double rival = -std::numeric_limits<double>::infinity();
      for (size_t k = 0; k < outputs_; ++k) {
        if (k != own) rival = std::max(rival, scores[k * rows_ + r]);
      }
      const double margin =
          outputs_ > 1 ? scores[own * rows_ + r] - rival : (own == 1 ? scores[r] : -scores[r]);
      margins.least.reduce(margin);
      margins.greatest.reduce(margin);
    }
  }

  // Each row's second derivative by the scores of outputs k and l.
  PerRow curvatures(const double* predictions, size_t k, size_t l) const {
    PerRow factors;
    std::copy_n(view_.weights, rows_, factors.begin());
    if (view_.task == Task::kRegression) return factors;
    const double same = k == l ? 1 : 0;
    for (size_t r = 0; r < rows_; ++r) {
      factors[r] *= predictions[k * rows_ + r] * (same - predictions[l * rows_ + r]);
    }
    return factors;
  }

  Tile tile_;
  size_t rows_;
  size_t outputs_;
  size_t columns_;
  LabelView<double> view_;
};

// A vector over the partition's columns, and zeros to add sums to.
struct Workspace {
  template <class T>
  Workspace(const ColumnMap& map, std::span<const T> parameters, size_t zeros) {
    thread_local Scratch<double> scratch;
    vector = scratch.take(map.size() + zeros);
    sums = vector + map.size();
    map.gather(parameters, vector);
    std::fill_n(sums, zeros, 0.0);
  }

  double* vector;
  double* sums;
};

}  // namespace

void predict(const LinearRows& examples, const Normalization& normalization,
             std::span<const double> point, Predictions& out) {
  const Workspace local(ColumnMap(examples, normalization), point, 0);
  out.resize(examples.labels.size() * examples.outputs);
  for (size_t first = 0; first < examples.features.rows; first += kTileRows) {
    TileLoss(examples, first).predict(local.vector, &out[first * examples.outputs], nullptr);
  }
}

void evaluate(const LinearRows& examples, const Normalization& normalization,
              const LossQuery& query, Predictions& predictions, LossSums& out,
              MarginRange* margins) {
  using Kind = LossQuery::Kind;
  const ColumnMap map(examples, normalization);
  const bool diagonal = query.kind == Kind::kDiagonal;
  const size_t grams = query.kind == Kind::kHessian
                           ? triangle(examples.outputs)
                           : static_cast<size_t>(query.kind == Kind::kBlock);
  const Workspace local(map, std::span(query.point),
                        (diagonal ? 3 : 1) * map.size() + grams * map.columns() * map.columns());
  double* curvature = local.sums + map.size();
  thread_local Scratch<double> scratch;
  double* passing = scratch.take(kTileRows * examples.outputs);
  if (query.precedes_products) predictions.resize(examples.labels.size() * examples.outputs);
  for (size_t first = 0; first < examples.features.rows; first += kTileRows) {
    const TileLoss batch(examples, first);
    double* predicted = query.precedes_products ? &predictions[first * examples.outputs] : passing;
    out.loss += normalization.share * batch.predict(local.vector, predicted, margins);
    batch.add_gradient(predicted, local.sums);
    if (diagonal) batch.add_diagonal(predicted, curvature, curvature + map.size());
    if (grams == 0 || first / kTileRows % query.sample_every != 0) continue;
    if (query.kind == Kind::kBlock) batch.add_block(predicted, map, curvature);
    if (query.kind == Kind::kHessian) batch.add_hessian(predicted, map, curvature);
    out.sampled += normalization.share * batch.weight();
  }
  map.scatter_sums(local.sums, out.gradient);
  map.scatter_grams(curvature, grams, out.hessian);
  if (!diagonal) return;
  map.scatter_squares(curvature, curvature + map.size(), out.diagonal);
  map.scatter_sums(curvature + map.size(), out.column);
}

void multiply_hessian(const LinearRows& examples, const Normalization& normalization,
                      const Predictions& predictions, std::span<const float> direction,
                      SparseSum<float>& out) {
  const ColumnMap map(examples, normalization);
  const Workspace local(map, direction, map.size());
  for (size_t first = 0; first < examples.features.rows; first += kTileRows) {
    TileLoss(examples, first)
        .add_product(&predictions[first * examples.outputs], local.vector, local.sums);
  }
  map.scatter_sums(local.sums, out);
}

void measure(const LinearRows& examples, const Normalization& normalization,
             std::span<const double> point, MetricSums::Extent extent, MetricSums& out) {
  const size_t rows = examples.features.rows;
  if (rows == 0) return;
  const Workspace local(ColumnMap(examples, normalization), point,
                        examples.outputs * (rows + kTileRows));
  double* of_tile = local.sums + examples.outputs * rows;
  for (size_t first = 0; first < rows; first += kTileRows) {
    const TileLoss batch(examples, first);
    batch.multiply(local.vector, of_tile);
    for (size_t k = 0; k < examples.outputs; ++k) {
      std::copy_n(of_tile + k * batch.padded_rows(), batch.rows(), local.sums + k * rows + first);
    }
  }
  out.add_scores<double>(
      {examples.task, examples.outputs, rows, examples.labels.data(), examples.weights.data()},
      local.sums, extent);
}

}  // namespace bsp::apps
