#include "apps/kmeans/points.h"

#include <numeric>
#include <ranges>

namespace bsp::apps {
namespace {

// Up to this width, storing the zeros too is faster.
constexpr size_t kMostAllDense = 64;
constexpr double kLargestValue = 1e140;
// The share of the distance between neighbours by which rounding may move a row.
constexpr double kHarmless = 1e-5;
constexpr size_t kProbes = 7;

bool are_within(std::span<const double> a, std::span<const double> b, double squared_distance) {
  for (size_t j = 0; j < a.size() && squared_distance > 0; ++j) {
    squared_distance -= (a[j] - b[j]) * (a[j] - b[j]);
  }
  return squared_distance > 0;
}

// Unlike a move, it keeps the buffers.
void empty_like(const Points& shape, Points& points) {
  const Points none = shape.without_rows();
  points = none;
}

}  // namespace

void check_squarable(std::span<const double> values) {
  const auto is_large = [](double value) { return std::abs(value) > kLargestValue; };
  if (std::ranges::count_if(values, is_large) > 0) {
    refuse("some features are too large to square; rescale them");
  }
}

Points Points::none(const Encoding& encoding) {
  const size_t width = encoding.width();
  return {.dense_width = width <= kMostAllDense ? width : encoding.dense_width(), .width = width};
}

Points Points::encode(Table& table, const Schema& schema) {
  const Encoding encoding(schema);
  Points points = none(encoding);
  if (table.rows == 0) return points;
  points.rows = table.rows;
  points.sparse = encoding.take_sparse(table);
  points.dense = encoding.dense_rows<double>(table, points.dense_width,
                                             [](size_t, double value) { return value; });
  check_squarable(points.sparse.values);
  check_squarable(points.dense);
  if (points.has_sparse()) return points;
  for (size_t row = 0; row < points.rows; ++row) {
    const auto [indices, values] = points.entries(row);
    double* cells = points.dense.data() + row * points.width + encoding.dense_width();
    for (size_t i = 0; i < indices.size(); ++i) cells[indices[i]] = values[i];
  }
  points.sparse = {};
  return points;
}

void Points::narrow_if_harmless(size_t clusters) {
  // With so many rows for each cluster, most have a neighbour in their own.
  const size_t others = std::min<size_t>(rows, 8 * clusters + 64);
  if (others < 2 * std::max(clusters, kProbes) || dense_width == 0) return;
  std::vector<float> rounded(dense.begin(), dense.end());
  double error = 0;  // The largest, squared.
  for (size_t row = 0; row < rows; ++row) {
    const auto square = [](double exact, double near) { return (exact - near) * (exact - near); };
    error = std::max(error,
                     std::transform_reduce(cells(row).begin(), cells(row).end(),
                                           &rounded[row * dense_width], 0.0, std::plus(), square));
  }
  size_t crowded = 0;
  for (size_t probe = 0; probe < kProbes; ++probe) {
    const size_t own = probe * others / kProbes;
    crowded += std::ranges::any_of(std::views::iota(size_t{0}, others), [&](size_t other) {
      return other != own && are_within(cells(own * rows / others), cells(other * rows / others),
                                        error / (kHarmless * kHarmless));
    });
  }
  if (crowded > kProbes / 2 || !std::isfinite(error)) return;
  narrow = std::move(rounded);
  dense = std::vector<double>();
}

void Points::keep_largest_entries(size_t most) {
  if (sparse.values.size() <= most) return;
  SparseRows kept{.offsets = {0}};
  std::vector<uint32_t> places;
  for (size_t row = 0; row < rows; ++row) {
    const Entries own = entries(row);
    places.resize(own.values.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_sort(places, std::greater(),
                             [&](uint32_t place) { return std::abs(own.values[place]); });
    places.resize(std::min<size_t>(places.size(), most / rows + 1));
    std::ranges::sort(places);
    for (const uint32_t place : places) {
      kept.indices.push_back(own.indices[place]);
      kept.values.push_back(own.values[place]);
    }
    kept.offsets.push_back(kept.indices.size());
  }
  sparse = std::move(kept);
}

std::vector<uint32_t> Points::compact() {
  std::vector<uint32_t> used = sparse.indices;
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  for (uint32_t& index : sparse.indices) {
    index = std::ranges::lower_bound(used, index) - used.begin();
  }
  width = dense_width + used.size();
  return used;
}

void Points::append(Entries row) {
  dense.resize(++rows * dense_width);
  for (size_t i = 0; i < row.indices.size(); ++i) {
    if (row.indices[i] < dense_width) {
      dense[(rows - 1) * dense_width + row.indices[i]] = row.values[i];
    } else if (row.values[i] != 0) {
      sparse.indices.push_back(row.indices[i] - dense_width);
      sparse.values.push_back(row.values[i]);
    }
  }
  if (!has_sparse()) return;
  sparse.offsets.resize(rows);
  sparse.offsets.push_back(sparse.indices.size());
}

void Points::append(const Points& from, size_t row) {
  ++rows;
  const auto add = [&](auto own) { dense.insert(dense.end(), own.begin(), own.end()); };
  from.is_narrow() ? add(from.cells<float>(row)) : add(from.cells(row));
  if (!has_sparse()) return;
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

void PointSample::offer(Key key) {
  if (keys.size() == limit) {
    if (keys.front() < key) return;
    std::ranges::pop_heap(keys);
    keys.pop_back();
  }
  keys.push_back(key);
  std::ranges::push_heap(keys);
}

void PointSample::fetch(const Points& from, uint64_t first_row) {
  std::ranges::sort_heap(keys);
  empty_like(from, points);
  for (const Key& key : keys) points.append(from, key.second - first_row);
}

void PointSample::reduce(const PointSample& other) {
  if (other.keys.empty()) return;
  thread_local PointSample merged;
  merged.limit = other.limit;
  merged.keys.clear();
  empty_like(other.points, merged.points);
  size_t ours = 0;
  size_t theirs = 0;
  while (ours + theirs < std::min<size_t>(merged.limit, keys.size() + other.keys.size())) {
    const bool take_ours =
        theirs == other.keys.size() || (ours < keys.size() && keys[ours] < other.keys[theirs]);
    const PointSample& from = take_ours ? *this : other;
    const size_t row = take_ours ? ours++ : theirs++;
    merged.keys.push_back(from.keys[row]);
    merged.points.append(from.points, row);
  }
  std::swap(*this, merged);
}

}  // namespace bsp::apps
