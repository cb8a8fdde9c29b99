#include "apps/kmeans/centers.h"

#include <limits>
#include <numeric>

#include "apps/common/matrix.h"
#include "apps/common/scratch.h"

namespace bsp::apps {

void InvertedIndex::assign(const Points& points, size_t first, size_t last) {
  constexpr size_t kWorthFilling = 3;  // A full list is so much faster for each center.
  const size_t count = last - first;
  // Each length stands two places late, so that filling in leaves the starts where they belong.
  starts.assign(points.width - points.dense_width + 2, 0);
  for (size_t row = first; row < last; ++row) {
    for (const uint32_t index : points.entries(row).indices) ++starts[index + 2];
  }
  std::vector<uint32_t> full;
  for (size_t at = 2; at < starts.size(); ++at) {
    if (kWorthFilling * starts[at] < count) continue;
    starts[at] = count;
    full.push_back(at - 2);
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  centers.assign(starts.back(), 0);
  values.assign(starts.back(), 0);
  std::vector<bool> is_full(starts.size());
  for (const uint32_t index : full) is_full[index] = true;
  norms.clear();
  for (size_t c = 0; c < count; ++c) {
    const Points::Entries own = points.entries(first + c);
    for (size_t i = 0; i < own.indices.size(); ++i) {
      uint32_t& next = starts[own.indices[i] + 1];
      const size_t at = is_full[own.indices[i]] ? next + c : next++;
      centers[at] = c;
      values[at] = own.values[i];
    }
    norms.push_back(squared_norm(own.values));
  }
  for (const uint32_t index : full) starts[index + 1] += count;
  starts.pop_back();
}

void Centers::assign(const Points& points, size_t first, size_t last) {
  const size_t width = points.dense_width;
  count = last - first;
  dense.assign(points.dense.data() + first * width, points.dense.data() + last * width);
  if (count == 0) return;
  if (points.has_sparse()) sparse.assign(points, first, last);

  // The median, which a center on a wild value does not drag away from the others.
  thread_local Scratch<double> scratch;
  double* work = scratch.take(std::max<size_t>(count, width));
  origin.resize(width);
  for (size_t j = 0; j < width; ++j) {
    for (size_t c = 0; c < count; ++c) work[c] = dense[c * width + j];
    std::nth_element(work, work + count / 2, work + count);
    origin[j] = work[count / 2];
  }

  // A sum of n products of floats is off by at most n * epsilon / 2 of their magnitudes, which
  // |x|^2 + 2 |center|^2 bounds.
  shrink = 1 - static_cast<float>(width + 8) * std::numeric_limits<float>::epsilon();
  const size_t padded = round_up(count, kWidthMultiple);
  bias.assign(padded, std::numeric_limits<float>::infinity());
  panel.assign(width * padded, 0);
  for (size_t c = 0; c < count; ++c) {
    for (size_t j = 0; j < width; ++j) work[j] = dense[c * width + j] - origin[j];
    const double norm = squared_norm({work, width});
    if (norm > kHuge) {
      bias[c] = -std::numeric_limits<float>::infinity();
      continue;
    }
    bias[c] = static_cast<float>(shrink * norm) - kTiny;
    for (size_t j = 0; j < width; ++j) panel[j * padded + c] = static_cast<float>(-2 * work[j]);
  }
}

}  // namespace bsp::apps
