#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace bsp {

// A stream of random numbers that depends on its three keys alone, and is cheap enough to make
// for every row. It is SplitMix64, and gives the same numbers with every standard library.
class Random {
 public:
  Random(uint64_t seed, uint64_t step, uint64_t key)
      : state_(mix(mix(mix(seed + kGamma) + step + kGamma) + key)) {}

  uint64_t bits() { return mix(state_ += kGamma); }
  // In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  // In [0, bound).
  uint64_t below(uint64_t bound) {
    return static_cast<uint64_t>((static_cast<__uint128_t>(bits()) * bound) >> 64);
  }
  double normal() {
    const double radius = std::sqrt(-2 * std::log1p(-uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static constexpr uint64_t kGamma = 0x9e3779b97f4a7c15;

  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t state_;
};

}  // namespace bsp
