#include "apps/common/sparse.h"

#include <numeric>

#include "apps/common/kernel.h"
#include "apps/common/result_text.h"
#include "bsp/key_index.h"

namespace bsp::apps {
namespace {

// An array over all features is affordable up to kAnyWidth, or up to kWidthOfEntry for each entry.
constexpr uint64_t kAnyWidth = 1 << 21;
constexpr uint64_t kWidthOfEntry = 32;
// With many classes or centers, less than kAnyWidth fits in this.
constexpr uint64_t kAnyBytes = uint64_t{2} << 30;

bool is_affordable(uint64_t width, uint64_t entries, uint64_t any_width = kAnyWidth) {
  return width <= std::max(any_width, kWidthOfEntry * entries);
}

UsedFeatures renumber_by_hashing(std::span<uint32_t> indices) {
  KeyIndex seen;
  for (uint32_t& index : indices) index = seen.add(index);
  UsedFeatures used{.numbers = std::vector<uint32_t>(seen.size())};
  std::iota(used.numbers.begin(), used.numbers.end(), 0);
  std::ranges::sort(used.numbers, {}, [&](uint32_t number) { return seen.keys()[number]; });
  used.features.reserve(seen.size());
  for (const uint32_t number : used.numbers) used.features.push_back(seen.keys()[number]);
  return used;
}

}  // namespace

void check_width(uint64_t width, uint64_t entries, uint64_t bytes_per_feature) {
  const uint64_t any_width = std::min(kAnyWidth, kAnyBytes / bytes_per_feature);
  if (is_affordable(width, entries, any_width)) return;
  refuse(
      "the model would have {} features, one for every index up to the highest, but the input has "
      "at most {} entries; renumber the features or hash them below {}, or use fm or mlp, which "
      "keep only those that occur",
      width, entries, any_width);
}

UsedFeatures renumber(std::span<uint32_t> indices, size_t width) {
  if (!is_affordable(width, indices.size())) return renumber_by_hashing(indices);
  // Only a bit for each feature is cleared and scanned.
  thread_local Scratch<uint32_t> scratch;
  uint32_t* numbers = scratch.take(width);
  std::vector<uint64_t> seen(width / 64 + 1);
  uint32_t count = 0;
  for (uint32_t& index : indices) {
    const uint64_t bit = uint64_t{1} << (index % 64);
    const uint32_t is_new = (seen[index / 64] & bit) == 0;
    seen[index / 64] |= bit;
    // No branch: whether a feature is new is unpredictable.
    index = numbers[index] = is_new * count + (1 - is_new) * numbers[index];
    count += is_new;
  }
  UsedFeatures used;
  used.features.reserve(count);
  used.numbers.reserve(count);
  for (size_t word = 0; word < seen.size(); ++word) {
    for (uint64_t bits = seen[word]; bits != 0; bits &= bits - 1) {
      used.features.push_back(word * 64 + std::countr_zero(bits));
      used.numbers.push_back(numbers[used.features.back()]);
    }
  }
  return used;
}

}  // namespace bsp::apps
