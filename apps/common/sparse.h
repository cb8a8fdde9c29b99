// Sparse data: the entries of rows, the features that occur in them, and lists in a Partial.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <tuple>
#include <vector>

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

// `weights` is empty if each row weighs 1.
inline double weight_of(std::span<const double> weights, size_t row) {
  return weights.empty() ? 1 : weights[row];
}

// Calls visit(entry, the weight of its row).
template <class Visit>
void for_each_entry(const SparseRows& rows, std::span<const double> weights, Visit visit) {
  for (size_t row = 0; row + 1 < rows.offsets.size(); ++row) {
    const double weight = weight_of(weights, row);
    for (size_t entry = rows.offsets[row]; entry < rows.offsets[row + 1]; ++entry) {
      visit(entry, weight);
    }
  }
}

// Numbers a few features among the billions that sparse rows may have. Unlike a KeyIndex it cannot
// grow, and so finds a feature with one load instead of two in the apps' inner loops. mlp stores
// one in its checkpoints.
class FeatureIndex {
 public:
  static constexpr uint32_t kAbsent = std::numeric_limits<uint32_t>::max();

  FeatureIndex() = default;
  explicit FeatureIndex(std::span<const uint32_t> features)
      : entries_(std::bit_ceil(4 * features.size() + 1), kFree) {
    for (uint32_t place = 0; place < features.size(); ++place) {
      entries_[probe(features[place])] = uint64_t{features[place]} << 32 | place;
    }
  }

  // Its place in `features`, or kAbsent.
  uint32_t find(uint32_t feature) const {
    return entries_.empty() ? kAbsent : static_cast<uint32_t>(entries_[probe(feature)]);
  }

  auto fields() { return std::tie(entries_); }

 private:
  static constexpr uint64_t kFree = std::numeric_limits<uint64_t>::max();

  size_t probe(uint32_t feature) const {
    const size_t mask = entries_.size() - 1;
    size_t at = (feature * 0x9e37'79b9'7f4a'7c15 >> 32) & mask;
    while (entries_[at] != kFree && entries_[at] >> 32 != feature) at = (at + 1) & mask;
    return at;
  }

  std::vector<uint64_t> entries_;  // The feature above its place, so that they travel as raw bytes.
};

// The sparse features that a partition has, of perhaps very many more.
struct UsedFeatures {
  std::vector<uint32_t> features;  // Rising.
  std::vector<uint32_t> numbers;   // What renumber() has put in the place of each.
};

// Numbers the features from 0, in the order of their first use. Common ones then share a few cache
// lines, and rare ones are met in turn.
UsedFeatures renumber(std::span<uint32_t> indices, size_t width);

// A field for a Partial: the lists of all partitions, one after the other.
template <class T>
struct Concatenated : std::vector<T> {
  void reduce(const Concatenated& next) { this->insert(this->end(), next.begin(), next.end()); }
  auto fields() { return std::tie(static_cast<std::vector<T>&>(*this)); }
};

// A field for a Partial: a statistic of each sparse feature that occurs. T has reduce().
template <class T>
struct PerFeature {
  std::vector<uint32_t> features;  // Rising.
  std::vector<T> values;

  // Calls measure(value_of) once. value_of(entry) is the statistic of that entry's feature.
  template <class Measure>
  static PerFeature of(const SparseRows& rows, const Measure& measure) {
    if (rows.indices.empty()) return {};
    std::vector<uint32_t> numbers = rows.indices;
    UsedFeatures used = renumber(numbers, size_t{std::ranges::max(numbers)} + 1);
    std::vector<T> by_number(used.features.size());
    measure([&](size_t entry) -> T& { return by_number[numbers[entry]]; });
    PerFeature out{std::move(used.features)};
    out.values.reserve(by_number.size());
    for (const uint32_t number : used.numbers) out.values.push_back(by_number[number]);
    return out;
  }

  // Merges from the back, in place.
  void reduce(const PerFeature& other) {
    std::vector<uint32_t> both;
    both.reserve(features.size() + other.features.size());
    std::ranges::set_union(features, other.features, std::back_inserter(both));
    values.resize(both.size());
    for (size_t next = both.size(), ours = features.size(), theirs = other.features.size();
         theirs > 0;) {
      const uint32_t feature = both[--next];
      values[next] = ours > 0 && features[ours - 1] == feature ? values[--ours] : T();
      if (other.features[theirs - 1] == feature) values[next].reduce(other.values[--theirs]);
    }
    features = std::move(both);
  }
};

// For a model that has a number for every index up to the highest. Throws an InputError if that
// would take far more memory than the input's `entries` do.
void check_width(uint64_t width, uint64_t entries, uint64_t bytes_per_feature);

}  // namespace bsp::apps
