#include "apps/logreg/log_loss.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "apps/common/scratch.h"

namespace bsp::apps {
namespace {

using PerRow = std::array<double, kTileRows>;

// One tile of examples.
class Batch {
 public:
  Batch(const Examples& examples, size_t first_row)
      : tile_(examples.features, first_row),
        rows_(tile_.padded_rows()),
        outputs_(examples.outputs),
        stride_(examples.features.width + 1),
        classes_(examples.classes.data() + first_row),
        shares_(examples.shares.data() + first_row) {}

  void predict(const double* point, double* probabilities, Fit& fit) const {
    multiply(point, probabilities);
    PerRow leads;
    PerRow others;  // The odds of all classes but the likeliest, against it.
    if (outputs_ == 1) {
      apply_sigmoid(probabilities, leads, others);
    } else {
      apply_softmax(probabilities, leads, others);
    }
    double loss = weighted_log1p_sum(others.data(), shares_, rows_);
    Min<double> least;
    Max<double> greatest;
    for (size_t r = 0; r < rows_; ++r) {
      if (shares_[r] == 0) continue;
      loss += shares_[r] * ((std::abs(leads[r]) - leads[r]) / 2);
      least.reduce(leads[r]);
      greatest.reduce(leads[r]);
    }
    fit.answer.loss += loss;
    fit.least_lead.reduce(least);
    fit.greatest_lead.reduce(greatest);
  }

  void add_gradient(const double* probabilities, double* out) const {
    PerRow errors;
    for (size_t k = 0; k < outputs_; ++k) {
      const auto own = static_cast<int32_t>(outputs_ == 1 ? 1 : k);
      for (size_t r = 0; r < rows_; ++r) {
        errors[r] = shares_[r] * (probabilities[k * rows_ + r] - (classes_[r] == own));
      }
      tile_.add_transposed_product(errors.data(), out + k * stride_);
    }
  }

  void add_hessian(const double* probabilities, std::span<const double> origin, double* out) const {
    thread_local Scratch<double> scratch;
    const Columns<double> x = tile_.expand(origin, scratch.take(stride_ * rows_));
    const size_t size = outputs_ * stride_;
    for (size_t k = 0; k < outputs_; ++k) {
      for (size_t l = 0; l <= k; ++l) {
        add_weighted_gram(x, curvatures(probabilities, k, l).data(), out + (k * size + l) * stride_,
                          size);
      }
    }
  }

  void add_diagonal(const double* probabilities, double* out) const {
    for (size_t k = 0; k < outputs_; ++k) {
      const PerRow factors = curvatures(probabilities, k, k);
      tile_.add_transposed_squares(factors.data(), out + k * stride_);
      tile_.add_transposed_product(factors.data(), out + (outputs_ + k) * stride_);
    }
  }

  void add_product(const double* probabilities, const double* vector, double* out) const {
    thread_local Scratch<double> scratch;
    double* changes = scratch.take(outputs_ * rows_);
    multiply(vector, changes);
    PerRow mean{};
    for (size_t k = 0; k < outputs_; ++k) {
      const size_t first = k * rows_;
      for (size_t r = 0; r < rows_; ++r) mean[r] += probabilities[first + r] * changes[first + r];
    }
    for (size_t k = 0; k < outputs_; ++k) {
      double* factors = changes + k * rows_;
      for (size_t r = 0; r < rows_; ++r) {
        factors[r] = shares_[r] * probabilities[k * rows_ + r] * (factors[r] - mean[r]);
      }
      tile_.add_transposed_product(factors, out + k * stride_);
    }
  }

 private:
  void multiply(const double* vector, double* out) const {
    for (size_t k = 0; k < outputs_; ++k) tile_.multiply(vector + k * stride_, out + k * rows_);
  }

  // These two turn scores into probabilities. Labels are unpredictable, so this one has no branch.
  void apply_sigmoid(double* scores, PerRow& leads, PerRow& others) const {
    for (size_t r = 0; r < rows_; ++r) {
      leads[r] = scores[r] * (2 * classes_[r] - 1);
      others[r] = -std::abs(scores[r]);
    }
    exponentiate(others.data(), rows_);
    for (size_t r = 0; r < rows_; ++r) {
      const double is_positive = 0.5 + std::copysign(0.5, scores[r]);
      scores[r] = (is_positive + (1 - is_positive) * others[r]) / (1 + others[r]);
    }
  }

  void apply_softmax(double* scores, PerRow& leads, PerRow& others) const {
    for (size_t r = 0; r < rows_; ++r) {
      const size_t own = classes_[r];
      double rival = -std::numeric_limits<double>::infinity();
      for (size_t k = 0; k < outputs_; ++k) {
        if (k != own) rival = std::max(rival, scores[k * rows_ + r]);
      }
      leads[r] = scores[own * rows_ + r] - rival;
      const double top = std::max(rival, scores[own * rows_ + r]);
      for (size_t k = 0; k < outputs_; ++k) scores[k * rows_ + r] -= top;
    }
    exponentiate(scores, outputs_ * rows_);
    for (size_t r = 0; r < rows_; ++r) {
      double sum = 0;
      for (size_t k = 0; k < outputs_; ++k) sum += scores[k * rows_ + r];
      for (size_t k = 0; k < outputs_; ++k) scores[k * rows_ + r] /= sum;
      others[r] = sum - 1;
    }
  }

  // Each row's second derivative by the scores of outputs k and l.
  PerRow curvatures(const double* probabilities, size_t k, size_t l) const {
    PerRow factors;
    const double same = k == l ? 1 : 0;
    for (size_t r = 0; r < rows_; ++r) {
      factors[r] =
          shares_[r] * probabilities[k * rows_ + r] * (same - probabilities[l * rows_ + r]);
    }
    return factors;
  }

  Tile tile_;
  size_t rows_;
  size_t outputs_;
  size_t stride_;
  const int32_t* classes_;
  const double* shares_;
};

// Over the partition's own columns, for each output in turn.
struct LocalArrays {
  LocalArrays(const Examples& examples, std::span<const double> parameters, size_t sums_wanted)
      : size(examples.outputs * examples.features.links.size()) {
    thread_local Scratch<double> scratch;
    vector = scratch.take((1 + sums_wanted) * size);
    sums = vector + size;
    examples.features.gather(parameters, examples.outputs, vector);
    std::fill_n(sums, sums_wanted * size, 0.0);
  }

  size_t size;
  double* vector;
  double* sums;
};

}  // namespace

void predict(const Examples& examples, std::span<const double> point, Probabilities& out) {
  const LocalArrays local(examples, point, 0);
  out.resize(examples.shares.size() * examples.outputs);
  Fit unused;
  for (size_t first = 0; first < examples.features.rows; first += kTileRows) {
    Batch(examples, first).predict(local.vector, &out[first * examples.outputs], unused);
  }
}

void evaluate(const Examples& examples, const Query& query, Probabilities& probabilities,
              Fit& out) {
  const size_t size = query.vector.size();
  const bool hessian = query.kind == Query::Kind::kHessian;
  const bool diagonal = query.kind == Query::Kind::kDiagonal;
  const LocalArrays local(examples, query.vector, diagonal ? 3 : 1);
  double* local_curvature = local.sums + local.size;
  Answer& answer = out.answer;
  if (hessian) answer.curvature.resize(size * size);
  probabilities.resize(examples.shares.size() * examples.outputs);
  for (size_t first = 0; first < examples.features.rows; first += kTileRows) {
    const Batch batch(examples, first);
    double* predicted = &probabilities[first * examples.outputs];
    batch.predict(local.vector, predicted, out);
    batch.add_gradient(predicted, local.sums);
    if (hessian) batch.add_hessian(predicted, query.origin, answer.curvature.data());
    if (diagonal) batch.add_diagonal(predicted, local_curvature);
  }
  answer.gradient.resize(size);
  examples.features.scatter<double>(local.sums, examples.outputs, answer.gradient);
  if (!diagonal) return;
  answer.curvature.resize(2 * size);
  examples.features.scatter<double>(local_curvature, 2 * examples.outputs, answer.curvature);
}

void multiply_hessian(const Examples& examples, const Probabilities& probabilities,
                      std::span<const double> vector, SumArray<float>& out) {
  const LocalArrays local(examples, vector, 1);
  for (size_t first = 0; first < examples.features.rows; first += kTileRows) {
    Batch(examples, first)
        .add_product(&probabilities[first * examples.outputs], local.vector, local.sums);
  }
  out.resize(vector.size());
  examples.features.scatter<float>(local.sums, examples.outputs, out);
}

}  // namespace bsp::apps
