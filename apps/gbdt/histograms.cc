// Most of training's time is spent here.
#include <array>
#include <optional>
#include <utility>

#include "apps/common/scratch.h"
#include "apps/gbdt/binned_rows.h"

namespace bsp::apps::gbdt {
namespace {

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

// KeyMatrix that were not sampled, or are fitted perfectly, add nothing.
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

// A root's rows need no picking.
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

}  // namespace

// FeatureGroup by group rather than row by row, so that the cells being added to are in the L1
// cache.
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

}  // namespace bsp::apps::gbdt
