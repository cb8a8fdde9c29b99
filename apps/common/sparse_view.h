#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "bsp/table.h"

namespace bsp::apps {

// The entries of a vector that is 0 elsewhere.
template <class T>
struct SparseView {
  std::span<const uint32_t> indices;  // Rising.
  std::span<const T> values;
};

// Rows without offsets are all empty.
inline SparseView<double> row_of(const SparseRows& rows, size_t row) {
  if (rows.offsets.empty()) return {};
  const size_t first = rows.offsets[row];
  const size_t count = rows.offsets[row + 1] - first;
  return {{rows.indices.data() + first, count}, {rows.values.data() + first, count}};
}

// Calls visit(index, value in a, value in b) for each index that either has, in their order.
template <class T, class Visit>
void for_either(SparseView<T> a, SparseView<T> b, const Visit& visit) {
  size_t i = 0;
  size_t j = 0;
  // No branch on the indices, whose order is unpredictable.
  while (i < a.indices.size() && j < b.indices.size()) {
    const size_t in_a = a.indices[i] <= b.indices[j];
    const size_t in_b = b.indices[j] <= a.indices[i];
    const T of_a[] = {0, a.values[i]};
    const T of_b[] = {0, b.values[j]};
    visit(std::min(a.indices[i], b.indices[j]), of_a[in_a], of_b[in_b]);
    i += in_a;
    j += in_b;
  }
  for (; i < a.indices.size(); ++i) visit(a.indices[i], a.values[i], T{0});
  for (; j < b.indices.size(); ++j) visit(b.indices[j], T{0}, b.values[j]);
}

}  // namespace bsp::apps
