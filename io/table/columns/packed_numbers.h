// Stores numbers in half the memory, without loss, until the layout is agreed. Files seldom give
// more than six or seven digits, so most numbers are a small integer divided by a power of ten.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace bsp::io {

class PackedNumbers {
 public:
  // Returns nothing if too many numbers lack that form. `room` has an element for each number, and
  // must outlive the result.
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
