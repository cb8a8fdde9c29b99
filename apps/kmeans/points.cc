#include "apps/kmeans/points.h"

#include <algorithm>

namespace bsp::apps {
namespace {

// Up to this width, storing the zeros too is faster.
constexpr size_t kMostAllDense = 64;
constexpr double kLargestValue = 1e140;

}  // namespace

Points Points::none(const Encoding& encoding) {
  const size_t width = encoding.width();
  return {.dense_width = width <= kMostAllDense ? width : encoding.dense_columns().size(),
          .width = width};
}

Points Points::encode(Table& table, const Schema& schema) {
  const Encoding encoding(schema);
  const std::vector<size_t>& columns = encoding.dense_columns();
  Points points = none(encoding);
  points.rows = table.rows;
  points.sparse = encoding.take_sparse(table);
  points.dense.reserve(points.rows * points.dense_width);

  bool too_large = std::ranges::any_of(
      points.sparse.values, [](double value) { return std::abs(value) > kLargestValue; });
  for (const size_t index : columns) {
    too_large |= std::max(-schema.columns[index].min, schema.columns[index].max) > kLargestValue;
  }
  if (too_large) throw InputError("some features are too large to square; rescale them");

  const bool all_dense = points.dense_width == points.width;
  constexpr size_t kBlock = 32;  // Rows that are transposed at a time, within the cache.
  for (size_t first = 0; first < points.rows; first += kBlock) {
    const size_t last = std::min<size_t>(first + kBlock, points.rows);
    points.dense.resize(last * points.dense_width);
    for (size_t j = 0; j < columns.size(); ++j) {
      const std::vector<double>& cells = table.numbers[columns[j]];
      for (size_t row = first; row < last; ++row) {
        points.dense[row * points.dense_width + j] = filled(cells[row], schema.columns[columns[j]]);
      }
    }
    for (size_t row = first; all_dense && row < last; ++row) {
      const auto [indices, values] = points.entries(row);
      for (size_t i = 0; i < indices.size(); ++i) {
        points.dense[row * points.width + columns.size() + indices[i]] = values[i];
      }
    }
  }
  if (all_dense) points.sparse = {};
  return points;
}

void Points::append(const Points& from, size_t row) {
  ++rows;
  dense.insert(dense.end(), from.cells(row).begin(), from.cells(row).end());
  if (dense_width == width) return;
  const auto [indices, values] = from.entries(row);
  if (sparse.offsets.empty()) sparse.offsets.push_back(0);
  sparse.indices.insert(sparse.indices.end(), indices.begin(), indices.end());
  sparse.values.insert(sparse.values.end(), values.begin(), values.end());
  sparse.offsets.push_back(sparse.indices.size());
}

bool Points::contains(const Points& other, size_t row) const {
  for (size_t own = 0; own < rows; ++own) {
    if (std::ranges::equal(cells(own), other.cells(row)) &&
        std::ranges::equal(entries(own).indices, other.entries(row).indices) &&
        std::ranges::equal(entries(own).values, other.entries(row).values)) {
      return true;
    }
  }
  return false;
}

void Points::expand(size_t row, double* out) const {
  std::ranges::copy(cells(row), out);
  std::fill(out + dense_width, out + width, 0.0);
  const auto [indices, values] = entries(row);
  for (size_t i = 0; i < indices.size(); ++i) out[dense_width + indices[i]] = values[i];
}

std::vector<double> Points::expand_rows(size_t first, size_t last) const {
  std::vector<double> out((last - first) * width);
  for (size_t row = first; row < last; ++row) expand(row, &out[(row - first) * width]);
  return out;
}

void Sample::offer(Key key) {
  if (keys.size() == limit) {
    if (keys.front() < key) return;
    std::ranges::pop_heap(keys);
    keys.pop_back();
  }
  keys.push_back(key);
  std::ranges::push_heap(keys);
}

void Sample::fetch(const Points& from, uint64_t first_row) {
  std::ranges::sort_heap(keys);
  points = from.without_rows();
  for (const Key& key : keys) points.append(from, key.second - first_row);
}

void Sample::reduce(const Sample& other) {
  if (other.keys.empty()) return;
  Sample merged{.limit = other.limit, .points = other.points.without_rows()};
  size_t ours = 0;
  size_t theirs = 0;
  while (ours + theirs < std::min<size_t>(merged.limit, keys.size() + other.keys.size())) {
    const bool take_ours =
        theirs == other.keys.size() || (ours < keys.size() && keys[ours] < other.keys[theirs]);
    const Sample& from = take_ours ? *this : other;
    const size_t row = take_ours ? ours++ : theirs++;
    merged.keys.push_back(from.keys[row]);
    merged.points.append(from.points, row);
  }
  *this = std::move(merged);
}

}  // namespace bsp::apps
