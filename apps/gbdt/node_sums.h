// A step that grows a tree: the nodes that it asks about, and what their rows add to their
// histograms.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "apps/gbdt/binning.h"
#include "bsp/reduce.h"

namespace bsp::apps::gbdt {

struct NodeRequest {
  std::vector<uint32_t> nodes;  // Heaviest first.
  // Empty for whole histograms. Otherwise each node has equally many of these dense features, and
  // its histogram only their cells: see Binning::drawn_cell().
  std::vector<uint32_t> places;
};

// A node with few rows would have a histogram of nearly all zeros, so its rows are listed instead.
// Each partition decides for itself where the list takes over.
struct NodeSums {
  struct Row {
    uint32_t node = 0;  // Its place among the nodes of the step.
    uint32_t cells = 0;
    GradientPair gradient = 0;
  };

  SumArray<GradientPair> histograms;  // Of the first nodes.
  std::vector<Row> rows;
  std::vector<uint32_t> cells;  // Row after row.

  void append_rows(const NodeSums& next);
};

// The listed rows, by node.
class ListedRows {
 public:
  ListedRows(const NodeSums& sums, size_t nodes);

  void add(size_t node, GradientPair* histogram) const { apply(node, 1, histogram); }
  void subtract(size_t node, GradientPair* histogram) const { apply(node, -1, histogram); }

 private:
  struct Row {
    GradientPair gradient;
    std::span<const uint32_t> cells;
  };

  void apply(size_t node, int sign, GradientPair* histogram) const;

  std::vector<std::vector<Row>> nodes_;
};

}  // namespace bsp::apps::gbdt
