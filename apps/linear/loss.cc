#include "apps/linear/loss.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "apps/common/scratch.h"
#include "apps/linear/column_map.h"

namespace bsp::apps {
namespace {

using PerRow = std::array<double, kTileRows>;

// One tile of examples.
class TileLoss {
 public:
  TileLoss(const LinearRows& examples, size_t first_row)
      : tile_(examples.features, first_row),
        rows_(tile_.padded_rows()),
        outputs_(examples.outputs),
        columns_(examples.features.columns.size()),
        outcomes_{examples.task, outputs_, rows_, &examples.labels[first_row],
                  &examples.weights[first_row]} {}

  size_t rows() const { return tile_.rows(); }
  size_t padded_rows() const { return rows_; }
  double weight() const {
    return std::accumulate(outcomes_.weights, outcomes_.weights + rows_, 0.0);
  }

  void multiply(const double* vector, double* out) const { tile_.multiply(vector, outputs_, out); }

  // Returns the loss.
  double predict(const double* point, double* predictions, MarginRange* leads) const {
    multiply(point, predictions);
    if (leads != nullptr) watch(predictions, *leads);
    return activate(outcomes_, predictions);
  }

  void add_gradient(const double* predictions, double* out) const {
    double* slopes = per_score();
    differentiate<double>(outcomes_, predictions, slopes, nullptr);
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
    if (outcomes_.task == Task::kRegression) {
      for (size_t r = 0; r < rows_; ++r) changes[r] *= outcomes_.weights[r];
    } else {
      multiply_softmax_hessian(predictions, outcomes_.weights, rows_, outputs_, changes);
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

  void watch(const double* scores, MarginRange& leads) const {
    for (size_t r = 0; r < rows(); ++r) {
      const auto own = static_cast<size_t>(outcomes_.labels[r]);
      double rival = -std::numeric_limits<double>::infinity();
      for (size_t k = 0; k < outputs_; ++k) {
        if (k != own) rival = std::max(rival, scores[k * rows_ + r]);
      }
      const double lead =
          outputs_ > 1 ? scores[own * rows_ + r] - rival : (own == 1 ? scores[r] : -scores[r]);
      leads.least.reduce(lead);
      leads.greatest.reduce(lead);
    }
  }

  // Each row's second derivative by the scores of outputs k and l.
  PerRow curvatures(const double* predictions, size_t k, size_t l) const {
    PerRow factors;
    std::copy_n(outcomes_.weights, rows_, factors.begin());
    if (outcomes_.task == Task::kRegression) return factors;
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
  LabelView<double> outcomes_;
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

void predict(const LinearRows& examples, const Normalization& frame, std::span<const double> point,
             Predictions& out) {
  const Workspace local(ColumnMap(examples, frame), point, 0);
  out.resize(examples.labels.size() * examples.outputs);
  for (size_t first = 0; first < examples.features.rows; first += kTileRows) {
    TileLoss(examples, first).predict(local.vector, &out[first * examples.outputs], nullptr);
  }
}

void evaluate(const LinearRows& examples, const Normalization& frame, const LossQuery& query,
              Predictions& predictions, LossSums& out, MarginRange* leads) {
  using Kind = LossQuery::Kind;
  const ColumnMap map(examples, frame);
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
    out.loss += frame.share * batch.predict(local.vector, predicted, leads);
    batch.add_gradient(predicted, local.sums);
    if (diagonal) batch.add_diagonal(predicted, curvature, curvature + map.size());
    if (grams == 0 || first / kTileRows % query.sample_every != 0) continue;
    if (query.kind == Kind::kBlock) batch.add_block(predicted, map, curvature);
    if (query.kind == Kind::kHessian) batch.add_hessian(predicted, map, curvature);
    out.sampled += frame.share * batch.weight();
  }
  map.scatter_sums(local.sums, out.gradient);
  map.scatter_grams(curvature, grams, out.hessian);
  if (!diagonal) return;
  map.scatter_squares(curvature, curvature + map.size(), out.diagonal);
  map.scatter_sums(curvature + map.size(), out.column);
}

void multiply_hessian(const LinearRows& examples, const Normalization& frame,
                      const Predictions& predictions, std::span<const float> direction,
                      SparseSum<float>& out) {
  const ColumnMap map(examples, frame);
  const Workspace local(map, direction, map.size());
  for (size_t first = 0; first < examples.features.rows; first += kTileRows) {
    TileLoss(examples, first)
        .add_product(&predictions[first * examples.outputs], local.vector, local.sums);
  }
  map.scatter_sums(local.sums, out);
}

void measure(const LinearRows& examples, const Normalization& frame, std::span<const double> point,
             MetricSums::Extent extent, MetricSums& out) {
  const size_t rows = examples.features.rows;
  if (rows == 0) return;
  const Workspace local(ColumnMap(examples, frame), point, examples.outputs * (rows + kTileRows));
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
