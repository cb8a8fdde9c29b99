#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <tuple>
#include <vector>

namespace bsp::apps {

// Numbers a few features among the billions that sparse rows may have. Unlike a KeyIndex it
// cannot grow, and so finds a feature with one load instead of two, in the apps' inner loops.
class FeatureIndex {
 public:
  static constexpr uint32_t kAbsent = std::numeric_limits<uint32_t>::max();

  FeatureIndex() = default;
  explicit FeatureIndex(std::span<const uint32_t> features)
      : entries_(std::bit_ceil(4 * features.size() + 1), kFree) {
    for (uint32_t place = 0; place < features.size(); ++place) {
      entries_[probe(features[place])] = uint64_t{features[place]} << 32 | place;
    }
  }

  // Its place in `features`, or kAbsent.
  uint32_t find(uint32_t feature) const {
    return entries_.empty() ? kAbsent : static_cast<uint32_t>(entries_[probe(feature)]);
  }

  auto fields() { return std::tie(entries_); }

 private:
  static constexpr uint64_t kFree = std::numeric_limits<uint64_t>::max();

  size_t probe(uint32_t feature) const {
    const size_t mask = entries_.size() - 1;
    size_t at = (feature * 0x9e37'79b9'7f4a'7c15 >> 32) & mask;
    while (entries_[at] != kFree && entries_[at] >> 32 != feature) at = (at + 1) & mask;
    return at;
  }

  std::vector<uint64_t> entries_;  // The feature above its place, so that they travel as raw bytes.
};

}  // namespace bsp::apps
