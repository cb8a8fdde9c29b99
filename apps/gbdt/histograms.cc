#include "apps/gbdt/histograms.h"

#include <hwy/contrib/sort/vqsort.h>

namespace bsp::apps::gbdt {

ListedRows::ListedRows(const NodeSums& sums, size_t nodes) : nodes_(nodes) {
  std::span cells = sums.cells;
  for (const NodeSums::Row& row : sums.rows) {
    nodes_[row.node].push_back({row.gradient, cells.first(row.cells)});
    cells = cells.subspan(row.cells);
  }
}

void ListedRows::apply(size_t node, int sign, GradientPair* histogram) const {
  for (const Row& row : nodes_[node]) {
    const GradientPair change = sign * row.gradient;
    histogram[kTotalCell] += change;
    for (const uint32_t cell : row.cells) histogram[cell] += change;
  }
}

ClassHistograms::ClassHistograms(const ClassRequest& request, const ClassSums& sums)
    : request_(request), sums_(sums), lists_(request.nodes.size()) {
  size_t start = 0;
  for (const ClassRequest::Node& node : request.nodes) {
    starts_.push_back(start);
    if (!node.is_listed) start += size_t{node.cells} * request.classes;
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
  for (uint32_t cell = 0; cell < request_.nodes[node].cells; ++cell) {
    size_t end = weights_.size();
    weights_.resize(end + request_.classes);
    for (uint32_t label = 0; label < request_.classes; ++label, ++weight) {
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
  request_.nodes[node].is_listed ? read_listed(node) : read_summed(node);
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
  for (const ClassRequest::Feature& feature : request_.nodes[node].features) take(feature.bins);
  return parts;
}

}  // namespace bsp::apps::gbdt
