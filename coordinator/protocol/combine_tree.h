// Results combine along one binary tree over the partition numbers, whoever computes them and in
// whatever order they come. That is why floating-point sums give the same bytes on any cluster.
//
// A node is an aligned block of 2^k partitions, cut off at the number of partitions.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "coordinator/protocol/partition_set.h"

namespace bsp::coord {

inline Range tree_block(uint32_t inside, uint32_t width, uint32_t partitions) {
  const uint32_t begin = inside & ~(width - 1);
  return {begin, std::min(begin + width, partitions)};
}

inline bool is_tree_node(Range range, uint32_t partitions) {
  return range.begin < range.end && range.end <= partitions &&
         range == tree_block(range.begin, std::bit_ceil(range.size()), partitions);
}

// Where a node of two or more partitions divides.
inline uint32_t tree_middle(Range node) { return node.begin + std::bit_ceil(node.size()) / 2; }

// The largest node that starts at `within.begin` and stays inside.
inline Range first_tree_node(Range within, uint32_t partitions) {
  for (uint32_t width = std::bit_ceil(within.size());; width /= 2) {
    const Range node = tree_block(within.begin, width, partitions);
    if (node.begin == within.begin && node.end <= within.end) return node;
  }
}

// Holds the values of nodes until their siblings arrive.
template <class Value>
class CombineTree {
 public:
  explicit CombineTree(uint32_t partitions) : slots_(partitions) {}

  // `combine(left, std::move(right))` leaves the parent's value in `left`.
  template <class Combine>
  void add(Range node, Value value, Combine combine) {
    while (node.size() < slots_.size()) {
      const Range parent = parent_of(node);
      const bool is_left = node.begin == parent.begin;
      const Range sibling = is_left ? Range{node.end, parent.end} : Range{parent.begin, node.begin};
      if (slots_[sibling.begin].end != sibling.end) break;
      Value other = take(sibling.begin);
      held_.remove(sibling);
      if (!is_left) std::swap(value, other);
      combine(value, std::move(other));
      node = parent;
    }
    slots_[node.begin] = {node.end, std::move(value)};
    held_.add(node);
  }

  // If the node's left sibling is here: takes that out, and makes `node` their parent.
  std::optional<Value> take_left_of(Range& node) {
    if (node.size() == slots_.size()) return std::nullopt;
    const Range parent = parent_of(node);
    if (parent.begin == node.begin || slots_[parent.begin].end != node.begin) return std::nullopt;
    held_.remove({parent.begin, node.begin});
    node = parent;
    return take(parent.begin);
  }

  // Hands every node to `visit(node, value)`, in order, and is then empty.
  template <class Visit>
  void drain(Visit visit) {
    for (const Range& run : held_.runs()) {
      for (uint32_t begin = run.begin; begin < run.end;) {
        const Range node{begin, slots_[begin].end};
        visit(node, take(begin));
        begin = node.end;
      }
    }
    held_.clear();
  }

 private:
  struct Slot {
    uint32_t end = 0;  // 0: empty.
    Value value{};
  };

  Value take(uint32_t begin) { return std::exchange(slots_[begin], {}).value; }

  Range parent_of(Range node) const {
    for (uint32_t width = 2 * std::bit_ceil(node.size());; width *= 2) {
      const Range block = tree_block(node.begin, width, slots_.size());
      if (block != node) return block;
    }
  }

  std::vector<Slot> slots_;  // By the node's first partition.
  PartitionSet held_;
};

// Reduces one slice of several nodes' arrays along the combine tree, so to the bytes that whole
// arrays would give. Its partial sums are a slice long, and so stay in the cache.
class SliceReducer {
 public:
  struct Part {
    Range node;
    std::string_view bytes;
  };

  // `parts` are in order, and not none. `reduce(std::string& into, std::string_view next)` is the
  // array's. The result lasts until the next call.
  template <class Reduce>
  std::string& total(std::span<const Part> parts, const Reduce& reduce) {
    sum(parts, 0, reduce);
    return sums_[0];
  }

 private:
  template <class Reduce>
  void sum(std::span<const Part> parts, size_t depth, const Reduce& reduce) {
    if (parts.size() == 1) {
      sums_[depth] = parts[0].bytes;
      return;
    }
    // The tree divides the parts at the highest bit in which the first and the last differ.
    const uint32_t last = parts.back().node.begin;
    const uint32_t middle = last & ~(std::bit_floor(parts.front().node.begin ^ last) - 1);
    const auto right = std::ranges::partition_point(
        parts, [middle](const Part& part) { return part.node.begin < middle; });
    sum({parts.begin(), right}, depth, reduce);
    if (right + 1 == parts.end()) return reduce(sums_[depth], right->bytes);
    sum({right, parts.end()}, depth + 1, reduce);
    reduce(sums_[depth], sums_[depth + 1]);
  }

  std::array<std::string, 32> sums_;
};

}  // namespace bsp::coord
