#include "apps/linear/cholesky.h"

#include <cmath>

#include "apps/linear/kernels.h"
#include "apps/linear/problem.h"
#include "bsp/table.h"

namespace bsp::apps {
namespace {

// This share of the diagonal outweighs rounding.
constexpr double kFirstDamping = 1e-13;

bool try_factorise(const std::function<double(size_t, size_t)>& entry, double damping,
                   Cholesky& out) {
  for (size_t i = 0; i < out.size; ++i) {
    const std::span<double> row(&out.factor[triangle(i)], i + 1);
    for (size_t j = 0; j < i; ++j) {
      const double* above = &out.factor[triangle(j)];
      row[j] = (entry(i, j) - dot(row.first(j), {above, j})) / above[j];
    }
    // A feature that is 0 throughout has no gradient either, so any pivot holds it still.
    const double diagonal = entry(i, i) == 0 ? 1 : entry(i, i);
    const double pivot = diagonal * (1 + damping) - dot(row.first(i), row);
    if (!(pivot > diagonal * damping / 2)) return false;
    row[i] = std::sqrt(pivot);
  }
  return true;
}

}  // namespace

void Cholesky::factorise(size_t rows, const std::function<double(size_t, size_t)>& entry) {
  size = rows;
  factor.resize(triangle(size));
  for (double damping = kFirstDamping; !try_factorise(entry, damping, *this);) {
    damping *= 100;
    if (damping > 1) throw InputError("the features are too large to square; rescale them");
  }
}

void Cholesky::solve(std::span<double> vector) const {
  for (size_t i = 0; i < size; ++i) {
    const double* row = &factor[triangle(i)];
    vector[i] = (vector[i] - dot({row, i}, vector)) / row[i];
  }
  for (size_t i = size; i-- > 0;) {
    const double* row = &factor[triangle(i)];
    vector[i] /= row[i];
    add_scaled(vector.first(i), -vector[i], {row, i});
  }
}

}  // namespace bsp::apps
