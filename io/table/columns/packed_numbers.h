// Numbers in half the room, while they wait for the layout. Files seldom give more than six or
// seven digits, so most numbers are a small whole one over a power of ten. No bit is lost.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace bsp::io {

class PackedNumbers {
 public:
  // None if too many of them are not of that form. `room` has a word for each, and outlives it.
  static std::optional<PackedNumbers> of(std::span<const double> numbers, int32_t* room);

  std::vector<double> unpack() const;
  size_t bytes() const {
    return words_.size() * sizeof words_[0] + others_.size() * sizeof others_[0];
  }

 private:
  std::span<int32_t> words_;
  std::vector<std::pair<size_t, double>> others_;  // With their places.
};

}  // namespace bsp::io
