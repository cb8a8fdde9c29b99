#include "apps/gbdt/binned_rows.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <utility>

#include "apps/common/kernel.h"
#include "apps/common/sparse.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/gbdt/binned_rows.cc"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::apps::gbdt::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<uint32_t, 8> kRows;
constexpr size_t kLanes = hn::MaxLanes(kRows);

// For each set of lanes, as bits, those lanes in order. Highway's own CompressStore is far
// slower with g++, which copies its table to the stack at every call.
alignas(64) constexpr auto kPacked = [] {
  std::array<std::array<int32_t, kLanes>, 1 << kLanes> table{};
  for (size_t set = 0; set < table.size(); ++set) {
    for (size_t lane = 0, count = 0; lane < kLanes; ++lane) {
      if ((set >> lane & 1) != 0) table[set][count++] = static_cast<int32_t>(lane);
    }
  }
  return table;
}();

template <class Vector>
HWY_INLINE void store_packed(Vector rows, size_t set, uint32_t* to) {
  hn::StoreU(hn::TableLookupLanes(rows, hn::SetTableIndices(kRows, &kPacked[set][0])), kRows, to);
}

// Moves the rows whose side is 0 to the front, and counts them. Both sides keep their order.
size_t divide_by_side(std::span<uint32_t> rows, const uint8_t* sides, uint32_t* aside) {
  size_t rights = 0;
  size_t i = 0;
  for (; i + kLanes <= rows.size(); i += kLanes) {
    uint64_t bytes = 0;
    hwy::CopyBytes<kLanes>(sides + i, &bytes);
    const size_t set = bytes * 0x0102'0408'1020'4080 >> 56;  // Gathers the low bit of each byte.
    const auto some = hn::LoadU(kRows, &rows[i]);
    store_packed(some, set ^ (kPacked.size() - 1), &rows[i - rights]);
    store_packed(some, set, aside + rights);
    rights += bytes * 0x0101'0101'0101'0101 >> 56;  // Adds them up.
  }
  for (; i < rows.size(); ++i) {
    rows[i - rights] = aside[rights] = rows[i];
    rights += sides[i];
  }
  std::copy(aside, aside + rights, rows.last(rights).data());
  return rows.size() - rights;
}

}  // namespace bsp::apps::gbdt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::apps::gbdt {
namespace {

// A feature's least keys as a search tree in an array, where each step down is one addition.
class BinFinder {
 public:
  BinFinder(const Binning& binning, const BinnedFeature& feature)
      : levels_(std::bit_width(feature.bins - 1)) {
    const Key* least = &binning.least_keys[feature.first_cell];
    for (size_t width = 1, gap = size_t{1} << levels_; gap > 1; width *= 2, gap /= 2) {
      for (size_t i = 0; i < width; ++i) tree_[width + i] = least[i * gap + gap / 2] - 1;
    }
  }

  // Finds the bins of a tile's keys, several at a time.
  void find(const Key* keys, uint8_t* bins) const {
    constexpr size_t kInterleaved = 8;
    const size_t levels = levels_;
    for (size_t first = 0; first < kTile; first += kInterleaved) {
      size_t at[kInterleaved] = {1, 1, 1, 1, 1, 1, 1, 1};
      for (size_t level = 0; level < levels; ++level) {
#pragma GCC unroll 8
        for (size_t r = 0; r < kInterleaved; ++r) at[r] += at[r] + (tree_[at[r]] < keys[first + r]);
      }
#pragma GCC unroll 8
      for (size_t r = 0; r < kInterleaved; ++r) bins[first + r] = at[r] - (size_t{1} << levels);
    }
  }

 private:
  size_t levels_;
  std::array<Key, kMostBins> tree_{};
};

constexpr size_t kWordsInLine = 8;
constexpr size_t kRowsAhead = 12;

void fetch_to_l1(const void* place) { __builtin_prefetch(place, /*rw=*/0, /*locality=*/3); }
void fetch_to_l2(const void* place) { __builtin_prefetch(place, /*rw=*/0, /*locality=*/2); }

// The rows of some nodes, one node after the other.
struct Selection {
  std::vector<size_t> starts;
  const uint32_t* rows;
  const GradientPair* gradients;
  // While a row is added, this one of the next group is fetched: itself, or if that would touch
  // most cache lines anyway, one at an even pace, which memory serves faster. Null if the rows are
  // 0, 1, 2 and so on; otherwise kRowsAhead zeros follow them.
  const uint32_t* to_fetch;
};

// Rows that were not sampled, or are fitted perfectly, add nothing.
bool are_worth_dropping(size_t idle, size_t rows) { return idle > rows / 16; }

// Returns the new end.
size_t drop_idle_rows(uint32_t* rows, GradientPair* gradients, size_t start, size_t end) {
  for (size_t i = start; i < end; ++i) {
    rows[start] = rows[i];
    gradients[start] = gradients[i];
    start += gradients[i] != 0;
  }
  return start;
}

// The root has all rows in order, so they need not be copied.
std::optional<Selection> select_all(std::span<const uint32_t> node, const GradientPair* gradients,
                                    GradientPair& total) {
  if (node.empty() || node.back() + 1 != node.size()) return std::nullopt;
  GradientPair sum = 0;
  size_t idle = 0;
#pragma GCC unroll 4
  for (const GradientPair gradient : std::span(gradients, node.size())) {
    sum += gradient;
    idle += gradient == 0;
  }
  if (are_worth_dropping(idle, node.size())) return std::nullopt;
  total += sum;
  return Selection{{0, node.size()}, node.data(), gradients, nullptr};
}

Selection select(std::span<const std::span<const uint32_t>> nodes,
                 std::span<const GradientPair> gradients, const uint64_t* first_words,
                 GradientPair* totals, size_t stride) {
  if (nodes.size() == 1) {
    if (auto whole = select_all(nodes[0], gradients.data(), *totals)) return std::move(*whole);
  }
  thread_local Scratch<uint32_t> row_scratch, pace_scratch;
  thread_local Scratch<GradientPair> gradient_scratch;
  const size_t all = gradients.size();
  uint32_t* const rows = row_scratch.take(all + kRowsAhead);
  GradientPair* const picked = gradient_scratch.take(all);
  Selection selection{{0}, rows, picked, rows};
  size_t count = 0;
  for (const auto& node : nodes) count += node.size();
  const bool are_many = count * kWordsInLine >= all && count > 0;
  for (size_t r = 0; are_many && count < all - kTile && r < all; r += kWordsInLine) {
    fetch_to_l2(&gradients[r]);
    fetch_to_l2(first_words + r);
  }
  size_t end = 0;
  for (const auto& node : nodes) {
    const size_t start = end;
    std::copy(node.begin(), node.end(), rows + start);
    GradientPair total = 0;
    size_t idle = 0;
#pragma GCC unroll 4
    for (const uint32_t row : node) {
      const GradientPair gradient = picked[end++] = gradients[row];
      total += gradient;
      idle += gradient == 0;
    }
    if (are_worth_dropping(idle, node.size())) end = drop_idle_rows(rows, picked, start, end);
    selection.starts.push_back(end);
    *totals += total;
    totals += stride;
  }
  std::fill_n(rows + end, kRowsAhead, 0);
  if (are_many && end > 0) {
    uint32_t* const paced = pace_scratch.take(all);
    const float pace = 0.999f * static_cast<float>(all) / static_cast<float>(end);
    for (int32_t i = 0; i < static_cast<int32_t>(end); ++i) {
      paced[i] = static_cast<int32_t>(pace * static_cast<float>(i));
    }
    selection.to_fetch = paced;
  }
  return selection;
}

template <uint32_t kStride, uint32_t kWidth>
[[gnu::always_inline]] inline void add_word(uint64_t word, GradientPair gradient,
                                            GradientPair* cells) {
#pragma GCC unroll 8
  for (uint32_t j = 0; j < kWidth; ++j) (cells + j * kStride)[word >> 8 * j & 0xff] += gradient;
}

template <uint32_t kStride, uint32_t kWidth>
void add_group(const Selection& selection, const uint64_t* words, const uint64_t* next_words,
               GradientPair* cells, size_t stride) {
  const uint32_t* rows = selection.rows;
  const uint32_t* to_fetch = selection.to_fetch;
  const GradientPair* gradients = selection.gradients;
  size_t i = 0;
  if (to_fetch == nullptr) {
    const size_t end = selection.starts.back();
    for (; i + kWordsInLine <= end; i += kWordsInLine) {
      fetch_to_l2(next_words + i);
#pragma GCC unroll 8
      for (size_t r = 0; r < kWordsInLine; ++r) {
        add_word<kStride, kWidth>(words[i + r], gradients[i + r], cells);
      }
    }
    for (; i < end; ++i) add_word<kStride, kWidth>(words[i], gradients[i], cells);
    return;
  }
  for (const size_t end : std::span(selection.starts).subspan(1)) {
    for (; i < end; ++i) {
      fetch_to_l2(next_words + to_fetch[i]);
      fetch_to_l1(words + rows[i + kRowsAhead]);
      add_word<kStride, kWidth>(words[rows[i]], gradients[i], cells);
    }
    cells += stride;
  }
}

template <uint32_t kStride>
constexpr auto kAdders = []<uint32_t... kLess>(std::integer_sequence<uint32_t, kLess...>) {
  return std::array{add_group<kStride, kLess + 1>...};
}(std::make_integer_sequence<uint32_t, FeatureGroup::kMostWidth>());

// Where the cells of a node's features that are not dense lie in its histogram.
class SparseCells {
 public:
  SparseCells(const ClassRequest::Node& node, uint32_t dense, size_t all_cells) {
    uint32_t cell = kTotalCell + 1;
    for (const ClassRequest::Feature& feature : node.features) {
      if (feature.place >= dense) {
        if (cells_.size() < all_cells) cells_.resize(all_cells);
        std::iota(&cells_[feature.first_cell], &cells_[feature.first_cell] + feature.bins, cell);
        features_.push_back(feature);
      }
      cell += feature.bins;
    }
  }
  SparseCells(const SparseCells&) = delete;
  SparseCells& operator=(const SparseCells&) = delete;
  ~SparseCells() {
    for (const ClassRequest::Feature& feature : features_) {
      std::fill_n(&cells_[feature.first_cell], feature.bins, kTotalCell);
    }
  }

  bool empty() const { return features_.empty(); }
  // By the cell of a whole histogram. kTotalCell for those of other features.
  const uint32_t* data() const { return cells_.data(); }

 private:
  static inline thread_local std::vector<uint32_t> cells_;
  std::vector<ClassRequest::Feature> features_;
};

}  // namespace

HWY_EXPORT(divide_by_side);

BinnedRows::BinnedRows(const KeyMatrix& rows, const Binning& binning)
    : padded_(rows.padded()),
      cells_(binning.cells()),
      dense_(binning.dense),
      groups_(binning.groups),
      columns_(padded_ * dense_) {
  if (rows.count == 0) return;
  rows.is_sparse() ? bin_entries(rows, binning) : bin_table(rows, binning);
  if (entries_.empty()) offsets_ = {};
  entries_.shrink_to_fit();
  gather_groups();
}

void BinnedRows::bin_table(const KeyMatrix& rows, const Binning& binning) {
  constexpr size_t kAtOnce = 16;  // Their trees fit the L1 cache.
  for (size_t start = 0; start < dense_; start += kAtOnce) {
    const auto some = std::span(binning.features).subspan(start, std::min(kAtOnce, dense_ - start));
    std::vector<BinFinder> finders;
    for (const BinnedFeature& feature : some) finders.emplace_back(binning, feature);
    for (size_t first = 0; first < rows.count; first += kTile) {
      for (size_t j = 0; j < some.size(); ++j) {
        finders[j].find(rows.tile(first, some[j].feature),
                        &columns_[(start + j) * padded_ + first]);
      }
    }
  }
  for (size_t place = 0; place < dense_; ++place) {
    const BinnedFeature& feature = binning.features[place];
    uint8_t* bins = &columns_[place * padded_];
    for (size_t r = 0; r < rows.count && feature.first_exact; ++r) {
      bins[r] = binning.refine(feature, bins[r], rows.number(r, feature.feature));
    }
  }
  const auto many_categories = std::span(binning.features).subspan(dense_);
  if (many_categories.empty()) return;
  offsets_.push_back(0);
  for (size_t r = 0; r < rows.count; ++r) {
    for (const BinnedFeature& feature : many_categories) {
      const Key key = rows.key(r, feature.feature);
      if (key != kMissingKey) entries_.push_back(feature.first_cell + key);
    }
    offsets_.push_back(entries_.size());
  }
}

void BinnedRows::bin_entries(const KeyMatrix& rows, const Binning& binning) {
  std::vector<uint32_t> features;
  features.reserve(binning.features.size());
  for (const BinnedFeature& feature : binning.features) features.push_back(feature.feature);
  const FeatureIndex places(features);
  for (size_t place = 0; place < dense_; ++place) {
    std::fill_n(&columns_[place * padded_], padded_, binning.features[place].implied_bin);
  }
  offsets_.push_back(0);
  for (size_t r = 0; r < rows.count; ++r) {
    for (size_t i = rows.offsets[r]; i < rows.offsets[r + 1]; ++i) {
      const uint32_t place = places.find(rows.features[i]);
      if (place == FeatureIndex::kAbsent) continue;
      const BinnedFeature& feature = binning.features[place];
      uint32_t bin = binning.bin_of(feature, rows.keys[i]);
      if (feature.first_exact) bin = binning.refine(feature, bin, rows.entry(i));
      if (place < dense_) {
        columns_[place * padded_ + r] = bin;
      } else if (bin != feature.implied_bin) {
        entries_.push_back(feature.first_cell + bin);
      }
    }
    offsets_.push_back(entries_.size());
  }
}

void BinnedRows::gather_groups() {
  words_.resize(groups_.size() * padded_);
  for (size_t place = 0; place < dense_; ++place) {
    uint64_t* __restrict words = &words_[place / FeatureGroup::kMostWidth * padded_];
    const uint8_t* __restrict bins = &columns_[place * padded_];
    const size_t shift = place % FeatureGroup::kMostWidth * 8;
    for (size_t r = 0, end = padded_; r < end; ++r) words[r] |= uint64_t{bins[r]} << shift;
  }
}

uint32_t BinnedRows::find_bin(const BinnedFeature& feature, uint32_t row) const {
  if (offsets_.empty() || offsets_[row] == offsets_[row + 1]) return feature.implied_bin;
  const uint32_t end = feature.first_cell + feature.bins;
  const uint32_t* last = &entries_[offsets_[row]];  // Becomes the last entry below `end`, if any.
  for (size_t count = offsets_[row + 1] - offsets_[row]; count > 1; count -= count / 2) {
    last += last[count / 2] < end ? count / 2 : 0;
  }
  const uint32_t bin = *last - feature.first_cell;
  return bin < feature.bins ? bin : feature.implied_bin;
}

size_t BinnedRows::divide(const SplitRule& rule, std::span<uint32_t> rows) const {
  if (rows.empty()) return 0;
  thread_local Scratch<uint8_t> scratch;
  uint8_t* const sides = scratch.take(rows.size());
  const uint8_t* goes_right = rule.goes_right.data();
  if (rule.place < dense_) {
    const uint8_t* bins = &columns_[rule.place * padded_];
#pragma GCC unroll 4
    for (size_t i = 0; i < rows.size(); ++i) sides[i] = goes_right[bins[rows[i]]];
  } else {
    for (size_t i = 0; i < rows.size(); ++i) sides[i] = goes_right[find_bin(rule.feature, rows[i])];
  }
  thread_local Scratch<uint32_t> aside;
  return HWY_DYNAMIC_DISPATCH(divide_by_side)(rows, sides, aside.take(rows.size()));
}

// Most of training's time is spent here. It goes group by group rather than row by row, so that the
// cells being added to are in the L1 cache.
void BinnedRows::add_histograms(std::span<const std::span<const uint32_t>> nodes,
                                const GradientPair* gradients, GradientPair* histograms) const {
  const Selection selection =
      select(nodes, {gradients, padded_}, words_.empty() ? gradients : words_.data(),
             histograms + kTotalCell, cells_);
  for (size_t g = 0; g < groups_.size() && selection.starts.back() > 0; ++g) {
    const FeatureGroup& group = groups_[g];
    const auto& adders =
        group.stride == kMostBins ? kAdders<kMostBins> : kAdders<FeatureGroup::kSmallStride>;
    const uint64_t* words = &words_[g * padded_];
    adders[group.width - 1](selection, words, g + 1 < groups_.size() ? words + padded_ : words,
                            histograms + group.first_cell, cells_);
  }
  for (size_t n = 0; n < nodes.size() && !offsets_.empty(); ++n) {
    GradientPair* cells = histograms + n * cells_;
    for (size_t i = selection.starts[n]; i < selection.starts[n + 1]; ++i) {
      const GradientPair gradient = selection.gradients[i];
      const uint32_t row = selection.rows[i];
      const uint32_t* end = entries_.data() + offsets_[row + 1];
      for (const uint32_t* at = entries_.data() + offsets_[row]; at < end; ++at) {
        cells[*at] += gradient;
      }
    }
  }
}

void BinnedRows::list_row(uint32_t row, uint32_t node, GradientPair gradient, NodeSums& out) const {
  const size_t start = out.cells.size();
  out.cells.resize(start + dense_);
  uint32_t* to = out.cells.data() + start;
  for (size_t g = 0; g < groups_.size(); ++g) {
    const FeatureGroup group = groups_[g];
    uint64_t word = words_[g * padded_ + row];
    for (uint32_t j = 0; j < group.width; ++j, word >>= 8) {
      *to++ = group.first_cell + j * group.stride + (word & 0xff);
    }
  }
  if (!offsets_.empty()) {
    out.cells.insert(out.cells.end(), entries_.data() + offsets_[row],
                     entries_.data() + offsets_[row + 1]);
  }
  out.rows.push_back({node, static_cast<uint32_t>(out.cells.size() - start), gradient});
}

void BinnedRows::add_drawn(std::span<const uint32_t> rows, std::span<const uint32_t> places,
                           const GradientPair* gradients, GradientPair* histogram) const {
  thread_local Scratch<uint32_t> row_scratch;
  thread_local Scratch<GradientPair> gradient_scratch;
  uint32_t* const live = row_scratch.take(rows.size());
  GradientPair* const picked = gradient_scratch.take(rows.size());
  size_t count = 0;
  GradientPair total = 0;
  for (const uint32_t row : rows) {
    live[count] = row;
    total += picked[count] = gradients[row];
    count += gradients[row] != 0;
  }
  histogram[kTotalCell] += total;
  for (size_t j = 0; j < places.size(); ++j) {
    const uint8_t* bins = &columns_[places[j] * padded_];
    const uint8_t* next_bins = &columns_[places[std::min(j + 1, places.size() - 1)] * padded_];
    GradientPair* cells = histogram + Binning::drawn_cell(groups_, j);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      fetch_to_l1(next_bins + live[i]);
      cells[bins[live[i]]] += picked[i];
    }
  }
}

void BinnedRows::list_drawn(uint32_t row, std::span<const uint32_t> places, uint32_t node,
                            GradientPair gradient, NodeSums& out) const {
  for (size_t j = 0; j < places.size(); ++j) {
    out.cells.push_back(Binning::drawn_cell(groups_, j) + columns_[places[j] * padded_ + row]);
  }
  out.rows.push_back({node, static_cast<uint32_t>(places.size()), gradient});
}

void BinnedRows::add_nodes(std::span<const std::span<const uint32_t>> nodes,
                           std::span<const uint32_t> places, const GradientPair* gradients,
                           uint32_t partitions, NodeSums& out) const {
  if (padded_ == 0) return;
  const size_t drawn = places.size() / nodes.size();
  const auto places_of = [&](size_t node) { return places.subspan(node * drawn, drawn); };
  const size_t cells = drawn > 0 ? Binning::drawn_cell(groups_, drawn) : cells_;
  const size_t in_row = drawn > 0 ? drawn : dense_ + entries_.size() / padded_;
  // So all partitions together list a node in at most a quarter of the bytes of its histogram.
  const size_t row_bytes = sizeof(NodeSums::Row) + sizeof(uint32_t) * in_row;
  const size_t most_listed = cells * sizeof(GradientPair) / 4 / row_bytes / partitions;
  size_t summed = nodes.size();
  while (summed > 0 && nodes[summed - 1].size() <= most_listed) --summed;
  out.histograms.resize(std::max(summed * cells, out.histograms.size()));
  if (drawn > 0) {
    for (size_t node = 0; node < summed; ++node) {
      add_drawn(nodes[node], places_of(node), gradients, &out.histograms[node * cells]);
    }
  } else if (summed > 0) {
    add_histograms(nodes.first(summed), gradients, out.histograms.data());
  }
  for (size_t node = summed; node < nodes.size(); ++node) {
    for (const uint32_t row : nodes[node]) {
      if (gradients[row] == 0) continue;
      drawn > 0 ? list_drawn(row, places_of(node), node, gradients[row], out)
                : list_row(row, node, gradients[row], out);
    }
  }
}

// Calls add(cell, place in `rows`).
template <class Add>
void BinnedRows::for_each_cell(std::span<const uint32_t> rows, const ClassRequest::Node& node,
                               Add add) const {
  for (uint32_t i = 0; i < rows.size(); ++i) add(kTotalCell, i);
  uint32_t first = kTotalCell + 1;
  for (const ClassRequest::Feature& feature : node.features) {
    if (feature.place < dense_) {
      const uint8_t* bins = &columns_[feature.place * padded_];
      for (uint32_t i = 0; i < rows.size(); ++i) add(first + bins[rows[i]], i);
    }
    first += feature.bins;
  }
  if (offsets_.empty()) return;
  const SparseCells sparse(node, dense_, cells_);
  if (sparse.empty()) return;
  const uint32_t* cells = sparse.data();
  for (uint32_t i = 0; i < rows.size(); ++i) {
    for (uint64_t at = offsets_[rows[i]]; at < offsets_[rows[i] + 1]; ++at) {
      if (const uint32_t cell = cells[entries_[at]]; cell != kTotalCell) add(cell, i);
    }
  }
}

void BinnedRows::add_classes(std::span<const std::span<const uint32_t>> nodes,
                             const ClassRequest& request, const GradientPair* weights,
                             const float* labels, ClassSums& out) const {
  thread_local Scratch<uint32_t> row_scratch;
  thread_local Scratch<ClassSums::Row> picked_scratch;
  const size_t classes = request.classes;
  size_t start = 0;  // Of the node's histogram.
  for (uint32_t n = 0; n < nodes.size(); ++n) {
    const ClassRequest::Node& node = request.nodes[n];
    uint32_t* const rows = row_scratch.take(nodes[n].size());
    ClassSums::Row* const picked = picked_scratch.take(nodes[n].size());
    size_t count = 0;
    for (const uint32_t row : nodes[n]) {
      rows[count] = row;
      picked[count] = {static_cast<uint32_t>(labels[row]), static_cast<uint32_t>(weights[row])};
      count += picked[count].weight != 0;
    }
    const size_t end = start + (node.is_listed ? 0 : node.cells * classes);
    if (count > 0 && node.is_listed) {
      const size_t before = out.entries.size();
      const size_t first_row = out.rows.size();
      out.rows.insert(out.rows.end(), picked, picked + count);
      for_each_cell({rows, count}, node,
                    [&](uint64_t cell, uint32_t i) { out.entries.push_back(cell << 32 | i); });
      out.lists.push_back(
          {n, static_cast<uint32_t>(out.rows.size() - first_row), out.entries.size() - before});
    } else if (count > 0) {
      out.histograms.resize(std::max(end, out.histograms.size()));
      uint32_t* const histogram = &out.histograms[start];
      for_each_cell({rows, count}, node, [&](size_t cell, uint32_t i) {
        histogram[cell * classes + picked[i].label] += picked[i].weight;
      });
    }
    start = end;
  }
}

}  // namespace bsp::apps::gbdt
#endif
