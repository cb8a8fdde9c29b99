#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace bsp::apps {

// The sparse features that a partition has, of perhaps very many more.
struct UsedFeatures {
  std::vector<uint32_t> features;  // Rising.
  std::vector<uint32_t> numbers;   // What renumber() has put in the place of each.
};

// Numbers the features from 0, in the order of their first use. Common ones then share a few cache
// lines, and rare ones are met in turn.
UsedFeatures renumber(std::span<uint32_t> indices, size_t width);

// For a model that has a number for every index up to the highest. Throws an InputError if that
// would take far more memory than the input's `entries` do.
void check_width(uint64_t width, uint64_t entries);

}  // namespace bsp::apps
