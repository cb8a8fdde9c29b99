// Histograms with a weight for each class: how workers sum them, and how the master reads them.
#include "apps/gbdt/class_histograms.h"

#include <hwy/contrib/sort/vqsort.h>

#include <numeric>

#include "apps/common/scratch.h"
#include "apps/gbdt/binned_rows.h"

namespace bsp::apps::gbdt {
namespace {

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
                             const ClassRequest& wanted, const GradientPair* weights,
                             const float* labels, ClassSums& out) const {
  thread_local Scratch<uint32_t> row_scratch;
  thread_local Scratch<ClassSums::Row> picked_scratch;
  const size_t classes = wanted.classes;
  size_t start = 0;  // Of the node's histogram.
  for (uint32_t n = 0; n < nodes.size(); ++n) {
    const ClassRequest::Node& node = wanted.nodes[n];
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

void ClassSums::append_lists(const ClassSums& next) {
  lists.insert(lists.end(), next.lists.begin(), next.lists.end());
  rows.insert(rows.end(), next.rows.begin(), next.rows.end());
  entries.insert(entries.end(), next.entries.begin(), next.entries.end());
}

ClassHistograms::ClassHistograms(const ClassRequest& wanted, const ClassSums& sums)
    : wanted_(wanted), sums_(sums), lists_(wanted.nodes.size()) {
  size_t start = 0;
  for (const ClassRequest::Node& node : wanted.nodes) {
    starts_.push_back(start);
    if (!node.is_listed) start += size_t{node.cells} * wanted.classes;
  }
  uint32_t first_row = 0;
  std::span entries = sums.entries;
  for (const ClassSums::List& list : sums.lists) {
    lists_[list.node].push_back({first_row, entries.first(list.entries)});
    first_row += list.rows;
    entries = entries.subspan(list.entries);
  }
}

void ClassHistograms::read_summed(size_t node) {
  if (starts_[node] >= sums_.histograms.size()) return;
  const uint32_t* weight = &sums_.histograms[starts_[node]];
  for (uint32_t cell = 0; cell < wanted_.nodes[node].cells; ++cell) {
    size_t end = weights_.size();
    weights_.resize(end + wanted_.classes);
    for (uint32_t label = 0; label < wanted_.classes; ++label, ++weight) {
      weights_[end] = {cell, label, *weight};
      end += *weight != 0;
    }
    weights_.resize(end);
  }
}

void ClassHistograms::read_listed(size_t node) {
  thread_local const hwy::Sorter sort;
  keys_.clear();
  for (const List& list : lists_[node]) {
    for (const uint64_t entry : list.entries) keys_.push_back(entry + list.first_row);
  }
  sort(keys_.data(), keys_.size(), hwy::SortAscending());
  weights_.resize(keys_.size());
  for (size_t i = 0; i < keys_.size(); ++i) {
    const ClassSums::Row& row = sums_.rows[static_cast<uint32_t>(keys_[i])];
    weights_[i] = {static_cast<uint32_t>(keys_[i] >> 32), row.label, row.weight};
  }
}

std::vector<std::span<const ClassWeight>> ClassHistograms::read(size_t node) {
  weights_.clear();
  wanted_.nodes[node].is_listed ? read_listed(node) : read_summed(node);
  std::vector<std::span<const ClassWeight>> parts;
  auto next = weights_.begin();
  uint32_t first_cell = 0;
  const auto take = [&](uint32_t cells) {
    const auto first = next;
    for (; next != weights_.end() && next->cell < first_cell + cells; ++next)
      next->cell -= first_cell;
    parts.emplace_back(first, next);
    first_cell += cells;
  };
  take(1);
  for (const ClassRequest::Feature& feature : wanted_.nodes[node].features) take(feature.bins);
  return parts;
}

}  // namespace bsp::apps::gbdt
