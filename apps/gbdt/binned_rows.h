// A partition's rows as bins, and the two things that growing a tree does with them.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "apps/gbdt/histograms.h"

namespace bsp::apps::gbdt {

// A split, as workers apply it. Its children get the next two numbers, left first.
struct SplitRule {
  uint32_t node = 0;
  uint32_t place = 0;  // In Binning::features.
  BinnedFeature feature;
  std::vector<uint8_t> goes_right;  // 0 or 1 for each bin.
};

class BinnedRows {
 public:
  BinnedRows() = default;
  BinnedRows(const KeyMatrix& rows, const Binning& binning);

  // Moves the rows that go left to the front, and counts them. Both sides keep their order.
  size_t divide(const SplitRule& rule, std::span<uint32_t> rows) const;

  // Adds the gradients of each list of rows. `places` are those of NodeRequest, and the input has
  // so many partitions like this one.
  void add_nodes(std::span<const std::span<const uint32_t>> nodes, std::span<const uint32_t> places,
                 const GradientPair* gradients, uint32_t partitions, NodeSums& out) const;
  // The same for a tree of many classes. The rows' weights are the Hessians of `weights`.
  void add_classes(std::span<const std::span<const uint32_t>> nodes, const ClassRequest& request,
                   const GradientPair* weights, const float* labels, ClassSums& out) const;

  auto fields() {
    return std::tie(padded_, cells_, dense_, groups_, columns_, words_, offsets_, entries_);
  }

 private:
  void bin_table(const KeyMatrix& rows, const Binning& binning);
  void bin_entries(const KeyMatrix& rows, const Binning& binning);
  void gather_groups();
  uint32_t find_bin(const BinnedFeature& feature, uint32_t row) const;
  void add_histograms(std::span<const std::span<const uint32_t>> nodes,
                      const GradientPair* gradients, GradientPair* histograms) const;
  void list_row(uint32_t row, uint32_t node, GradientPair gradient, NodeSums& out) const;
  void add_drawn(std::span<const uint32_t> rows, std::span<const uint32_t> places,
                 const GradientPair* gradients, GradientPair* histogram) const;
  void list_drawn(uint32_t row, std::span<const uint32_t> places, uint32_t node,
                  GradientPair gradient, NodeSums& out) const;
  template <class Add>
  void for_each_cell(std::span<const uint32_t> rows, const ClassRequest::Node& node, Add add) const;

  size_t padded_ = 0;
  size_t cells_ = 0;
  uint32_t dense_ = 0;
  std::vector<FeatureGroup> groups_;
  // The dense bins twice: a split reads one feature of many rows, and a histogram all features.
  std::vector<uint8_t> columns_;
  std::vector<uint64_t> words_;  // Group after group, a word for each row.
  // The other features' cells, rising within each row. No offsets if there are no such features.
  std::vector<uint64_t> offsets_;
  std::vector<uint32_t> entries_;
};

}  // namespace bsp::apps::gbdt
