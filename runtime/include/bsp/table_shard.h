// One partition's share of a sparse table. Apps include bsp/sparse_table.h.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "bsp/key_index.h"
#include "bsp/paged_vector.h"
#include "bsp/random.h"

namespace bsp {

// What a shard does with g, the sum of all that one step has pushed for a value x.
struct RowOptimizer {
  enum class Method {
    kSgd,      // x -= rate * g
    kAdaGrad,  // s += g * g; x -= rate * g / sqrt(s). It doubles the table's memory.
  };

  Method method = Method::kAdaGrad;
  float rate = 0.1F;        // It may change from step to step.
  float first_squares = 1;  // Where s starts; above 0.
};

// The same in every partition.
struct TableSpec {
  std::string name;    // Tells it from the app's other tables and variables.
  uint32_t width = 1;  // The floats of a row, or of a whole variable.
  RowOptimizer optimizer;
  // Fills a new row, which comes as zeros. The numbers depend on the seed, the name and the key.
  std::function<void(Random&, std::span<float>)> initialize;
};

namespace detail {

// Keys without their repeats, in the order of the partitions that own them.
struct Route {
  uint64_t step = 0;
  std::vector<uint64_t> keys;
  std::vector<uint32_t> starts;  // Each partition's first, and then the end.
  std::vector<uint32_t> places;  // For each key as it was given, its place in `keys`.
};

}  // namespace detail

// A field for the app's Shard. The rows that this partition owns are numbered from 0 in the order
// in which they were made, and can be read and changed in place, for example by write().
class TableShard {
 public:
  size_t size() const { return index_.size(); }
  uint64_t key(size_t number) const { return index_.keys()[number]; }
  std::span<float> row(size_t number) { return {&cells_[number * stride_], width_}; }
  std::span<const float> row(size_t number) const { return {&cells_[number * stride_], width_}; }

  auto fields() { return std::tie(width_, stride_, served_, index_, cells_, pulls_); }

 private:
  friend class SparseTable;

  struct Maker {
    const TableSpec& spec;
    uint64_t seed;
    uint64_t table;
  };

  void adopt(const TableSpec& spec);
  // The keys' rows. One that is absent is made, or without a maker is KeyIndex::kAbsent.
  void find(std::span<const uint64_t> keys, const Maker* maker, std::vector<uint32_t>& numbers);
  void make_row(uint64_t key, const Maker& maker);
  // `out` comes as zeros.
  void gather(std::span<const uint32_t> numbers, float* out) const;
  void descend(std::span<const uint32_t> numbers, const float* gradients,
               const RowOptimizer& optimizer);

  uint32_t width_ = 0;
  uint32_t stride_ = 0;  // The optimiser's state follows each row's values.
  uint64_t served_ = 0;  // The last step that has opened it.
  BasicKeyIndex<detail::PageAllocator> index_;
  PagedVector<float> cells_;
  std::array<detail::Route, 2> pulls_;  // Those under way, by the parity of their step.
};

}  // namespace bsp
