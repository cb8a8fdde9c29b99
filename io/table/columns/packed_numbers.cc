#include "io/table/columns/packed_numbers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/table/columns/packed_numbers.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bsp::io::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A packed word has the integer in its high bits, and the index of its divisor in the low ones.
constexpr int kPlaceBits = 4;
constexpr int kWholeBits = 31 - kPlaceBits;
constexpr uint8_t kMissingPlace = (1 << kPlaceBits) - 1;
constexpr size_t kBlock = 256;

constexpr auto kDivisors = [] {
  std::array<double, kMissingPlace + 1> divisors{1};
  for (size_t place = 1; place < kMissingPlace; ++place) divisors[place] = 10 * divisors[place - 1];
  divisors[kMissingPlace] = std::numeric_limits<double>::quiet_NaN();
  return divisors;
}();

// For each exponent of a double, the most decimals with which the whole number still fits.
constexpr auto kPlaces = [] {
  std::array<uint8_t, 2048> places{};
  uint8_t place = 0;
  double bound = 1 << kWholeBits;
  for (size_t exponent = 1022 + kWholeBits; exponent-- > 0;) {
    bound = std::max(bound / 2, 1e-30);
    if (place + 1 < kMissingPlace && bound * kDivisors[place + 1] <= 1 << kWholeBits) ++place;
    places[exponent] = place;
  }
  places.back() = kMissingPlace;
  return places;
}();

// These two take kBlock numbers. The caller unpacks each word to check that nothing was lost.
void pack_block(const double* numbers, int32_t* words) {
  const hn::CappedTag<double, 8> doubles;
  const hn::Rebind<int32_t, decltype(doubles)> ints;
  double divisors[kBlock];
#pragma GCC unroll 4
  for (size_t at = 0; at < kBlock; ++at) {
    const uint8_t place = kPlaces[std::bit_cast<uint64_t>(numbers[at]) << 1 >> 53];
    words[at] = place;
    divisors[at] = kDivisors[place];
  }
  for (size_t at = 0; at < kBlock; at += hn::Lanes(doubles)) {
    const auto scaled =
        hn::Mul(hn::LoadU(doubles, numbers + at), hn::LoadU(doubles, divisors + at));
    const auto whole = hn::ShiftLeft<kPlaceBits>(hn::DemoteTo(ints, hn::Round(scaled)));
    hn::StoreU(hn::Or(whole, hn::LoadU(ints, words + at)), ints, words + at);
  }
}

void unpack_block(const int32_t* words, double* numbers) {
  const hn::CappedTag<double, 8> doubles;
  const hn::Rebind<int32_t, decltype(doubles)> ints;
#pragma GCC unroll 4
  for (size_t at = 0; at < kBlock; ++at) numbers[at] = kDivisors[words[at] & kMissingPlace];
  for (size_t at = 0; at < kBlock; at += hn::Lanes(doubles)) {
    const auto whole = hn::ShiftRight<kPlaceBits>(hn::LoadU(ints, words + at));
    hn::StoreU(hn::Div(hn::PromoteTo(doubles, whole), hn::LoadU(doubles, numbers + at)), doubles,
               numbers + at);
  }
}

}  // namespace bsp::io::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bsp::io {

namespace {

using HWY_NAMESPACE::kBlock;

template <class T>
const T* whole_block(std::span<const T> rest, T* padded) {
  if (rest.size() >= kBlock) return rest.data();
  std::fill(std::ranges::copy(rest, padded).out, padded + kBlock, 0);
  return padded;
}

}  // namespace

HWY_EXPORT(pack_block);
HWY_EXPORT(unpack_block);

std::optional<PackedNumbers> PackedNumbers::of(std::span<const double> numbers, int32_t* room) {
  PackedNumbers packed;
  packed.words_ = {room, numbers.size()};
  for (size_t first = 0; first < numbers.size(); first += kBlock) {
    const size_t count = std::min(kBlock, numbers.size() - first);
    double padded[kBlock];
    const double* given = whole_block(numbers.subspan(first), padded);
    double back[kBlock];
    int32_t words[kBlock];
    HWY_DYNAMIC_DISPATCH(pack_block)(given, words);
    HWY_DYNAMIC_DISPATCH(unpack_block)(words, back);
    std::memcpy(room + first, words, count * sizeof words[0]);
    if (std::memcmp(given, back, count * sizeof back[0]) == 0) continue;
    for (size_t at = 0; at < count; ++at) {
      if (std::bit_cast<uint64_t>(given[at]) != std::bit_cast<uint64_t>(back[at]))
        packed.others_.emplace_back(first + at, given[at]);
    }
    if (packed.others_.size() > (first + count) / 8) return std::nullopt;
  }
  return packed;
}

std::vector<double> PackedNumbers::unpack() const {
  std::vector<double> numbers;
  numbers.reserve(words_.size());
  for (size_t first = 0; first < words_.size(); first += kBlock) {
    int32_t padded[kBlock];
    double block[kBlock];
    HWY_DYNAMIC_DISPATCH(unpack_block)(whole_block<int32_t>(words_.subspan(first), padded), block);
    numbers.insert(numbers.end(), block, block + std::min(kBlock, words_.size() - first));
  }
  for (const auto& [place, number] : others_) numbers[place] = number;
  return numbers;
}

}  // namespace bsp::io
#endif
