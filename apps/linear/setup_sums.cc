#include "apps/linear/setup_sums.h"

#include <algorithm>
#include <cmath>

namespace bsp::apps {
namespace {

// Measured, in the time that a product spends on a dense cell.
constexpr double kSparseCell = 6;
constexpr double kDenseGramCell = 1.0 / 4;
constexpr double kSparseGramCell = 6;
constexpr double kStepOverhead = 1e6;
constexpr double kCheap = 3e8;

constexpr size_t kAlwaysWholeHessian = 200;
constexpr size_t kLargestMatrix = 4200;  // Its triangle takes 70 MB.
constexpr size_t kLargestLasso = 2000;
// With so many rows for each parameter, a sampled Hessian gains three digits in an iteration.
constexpr size_t kSampledRows = 1000;
constexpr size_t kMostSampleEvery = 16;
constexpr double kLeastUnit = 1e-125;  // Below it, doubles no longer hold a feature's square.

}  // namespace

void CommonShifts::reduce(const CommonShifts& other) {
  if (!other.has_rows) return;
  if (!has_rows) {
    *this = other;
    return;
  }
  Shifts both;
  for (size_t i = 0; i < shifts.features.size(); ++i) {
    const auto twin = std::ranges::equal_range(other.shifts.features, shifts.features[i]);
    if (twin.empty()) continue;
    const double theirs = other.shifts.amounts[twin.begin() - other.shifts.features.begin()];
    both.features.push_back(shifts.features[i]);
    both.amounts.push_back(std::abs(theirs) < std::abs(shifts.amounts[i]) ? theirs
                                                                          : shifts.amounts[i]);
  }
  shifts = std::move(both);
}

void SetupSums::count(const LinearRows& examples) {
  const FeatureMatrix& features = examples.features;
  labels.add<double>({examples.task, examples.outputs, features.rows, examples.labels.data(),
                      examples.weights.data()});
  rows += features.rows;
  dense_cells += features.rows * (features.shifts.size() - 1);
  sparse_entries += features.indices.size();
  for (size_t j = 0; j < features.units.size(); ++j) {
    least_unit.reduce(features.units[j]);
    if (j < features.shifts.size()) least_dense_unit.reduce(features.units[j]);
    greatest_unit.reduce(features.units[j]);
  }

  const auto dense = static_cast<double>(features.shifts.size());
  const auto height = static_cast<double>(features.rows);
  product_work += height * dense + kSparseCell * static_cast<double>(features.indices.size());
  gram_work += kDenseGramCell * height * dense * dense / 2;
  for (size_t r = 0; r + 1 < features.offsets.size(); ++r) {
    const auto entries = static_cast<double>(features.offsets[r + 1] - features.offsets[r]);
    gram_work += entries * (dense + kSparseGramCell * entries / 2);
  }

  common.has_rows = features.rows > 0;
  for (size_t j = 0; j < features.shifts.size(); ++j) {
    if (features.shifts[j] == 0) continue;
    common.shifts.features.push_back(features.dense_features[j]);
    common.shifts.amounts.push_back(features.shifts[j]);
  }
}

void SetupSums::price(LinearProblem& problem, uint32_t partitions, double label_unit) const {
  const size_t size = problem.parameters();
  const auto stride = static_cast<double>(problem.stride());
  const double product = static_cast<double>(problem.outputs) * product_work + kStepOverhead;
  const double gram = gram_work + 8 * stride * stride * partitions;
  const auto factorising = [](double rows) { return rows * rows * rows / 6; };
  const double hessian = static_cast<double>(triangle(problem.outputs)) * gram + factorising(size);

  // Conjugate gradients work in floats, and the Hessian in doubles. Tiny features need those only
  // where no penalty holds their weights down.
  const bool is_free = problem.l2 == 0 && problem.l1 == 0;
  const auto outgrows_floats = [&](double least) {
    return greatest_unit > 1 || label_unit != 1 || (is_free && least < 1);
  };
  if (is_free && least_dense_unit < kLeastUnit) {
    throw InputError("the features are too small to square; rescale them");
  }
  if (size <= (problem.l1 > 0 ? kLargestLasso : kLargestMatrix)) {
    const bool is_cheap = size <= kAlwaysWholeHessian || hessian <= kCheap;
    problem.hessian_cost = is_cheap || outgrows_floats(least_unit) ? 0 : hessian / product;
  } else if (outgrows_floats(least_dense_unit)) {
    throw InputError(
        "a model this wide needs the size of each feature and of the label to be between 1e-15 "
        "and 1e15; rescale them");
  }
  if (problem.outputs > 1 && problem.l1 == 0 && problem.stride() <= kLargestMatrix) {
    problem.block_cost = (gram + factorising(stride)) / product;
  }
  // Without a penalty, a feature that the sample lacks would seem to need no step.
  if (problem.hessian_cost == 0 && sparse_entries == 0 && problem.l2 > 0) {
    problem.sample_every = std::clamp<size_t>(rows / (kSampledRows * size), 1, kMostSampleEvery);
  }
}

std::vector<double> SetupSums::plain_start(const LinearProblem& problem, Task task) const {
  std::vector<double> point(problem.parameters());
  const std::vector<double> scores = labels.plain_scores(task);
  for (size_t k = 0; k < scores.size(); ++k)
    point[k * problem.stride() + problem.features] = scores[k];
  return point;
}

}  // namespace bsp::apps
