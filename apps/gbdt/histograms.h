// The messages of a step that grows a tree: the nodes that the master asks about, and what the
// workers' rows add to their histograms.
#pragma once

#include <cstdint>
#include <vector>

#include "apps/common/sparse.h"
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
  Concatenated<Row> rows;
  Concatenated<uint32_t> cells;  // Row after row.
};

// The nodes of a tree for many classes. Their histograms hold the weight of each class in each bin.
struct ClassRequest {
  struct Feature {
    uint32_t place = 0;  // In Binning::features, which has the other two.
    uint32_t first_cell = 0;
    uint32_t bins = 0;
  };
  // Its histogram has kTotalCell, and then the bins of each of its features.
  struct Node {
    uint32_t id = 0;
    uint32_t cells = 0;
    bool is_listed = false;  // It has so few rows that they take less room than its histogram.
    std::vector<Feature> features;
  };

  uint32_t classes = 0;
  std::vector<Node> nodes;
};

// A field for a Partial. Weights are integers, like the Hessians of a GradientPair.
struct ClassSums {
  struct Row {
    uint32_t label = 0;
    uint32_t weight = 0;
  };
  // What one partition has of a listed node: its part of `rows` and of `entries`.
  struct List {
    uint32_t node = 0;  // Its place among the nodes of the step.
    uint32_t rows = 0;
    uint64_t entries = 0;
  };

  SumArray<uint32_t> histograms;  // Of the nodes that are not listed; in each cell, every class.
  Concatenated<List> lists;
  Concatenated<Row> rows;
  Concatenated<uint64_t> entries;  // A cell in the high half, and a row of the list in the low.
};

struct ClassWeight {
  uint32_t cell = 0;
  uint32_t label = 0;
  uint32_t weight = 0;
};

// What a step requests of the workers, and what they return. A tree uses one member of each.
struct HistogramRequest {
  NodeRequest nodes;
  ClassRequest classes;
};

struct Histograms {
  NodeSums nodes;
  ClassSums classes;
};

}  // namespace bsp::apps::gbdt
