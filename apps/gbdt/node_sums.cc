#include "apps/gbdt/node_sums.h"

namespace bsp::apps::gbdt {

void NodeSums::append_rows(const NodeSums& next) {
  rows.insert(rows.end(), next.rows.begin(), next.rows.end());
  cells.insert(cells.end(), next.cells.begin(), next.cells.end());
}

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

}  // namespace bsp::apps::gbdt
