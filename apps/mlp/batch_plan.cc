#include "apps/mlp/batch_plan.h"

#include <algorithm>
#include <array>
#include <bit>

namespace bsp::apps {
namespace {

// In sorted input, fewer partitions than this would make a lopsided batch.
constexpr uint64_t kLeastGiving = 16;
// Every partition has had its turn before momentum forgets the first.
constexpr uint64_t kMostTurns = 8;

uint64_t most_turns(uint32_t partitions) {
  return std::bit_floor(std::clamp<uint64_t>(partitions / kLeastGiving, 1, kMostTurns));
}

// A random order of the numbers below `count`, which takes no memory.
class Shuffle {
 public:
  Shuffle(uint64_t count, Random random)
      : count_(count), mask_(std::bit_ceil(count) - 1), shift_(std::bit_width(mask_) / 2 + 1) {
    for (uint64_t& key : keys_) key = random.bits();
  }

  // Each round permutes the numbers up to the mask. Those past the count are walked through.
  uint64_t operator()(uint64_t place) const {
    do {
      for (const uint64_t key : keys_) {
        place = (place * (key | 1) + (key >> 32)) & mask_;
        place ^= place >> shift_;
      }
    } while (place >= count_);
    return place;
  }

 private:
  uint64_t count_;
  uint64_t mask_;
  uint64_t shift_;
  std::array<uint64_t, 3> keys_;
};

}  // namespace

BatchPlan BatchPlan::plan(uint64_t rows, uint64_t size, uint32_t partitions, uint64_t least_slice) {
  const uint64_t count = std::max<uint64_t>(1, (rows + size / 2) / size);
  const uint64_t wanted = 2 * partitions * least_slice / size;
  const uint64_t turns =
      std::bit_floor(std::clamp<uint64_t>(wanted, 1, std::min(count, most_turns(partitions))));
  return {(count + turns / 2) / turns, turns};
}

uint64_t BatchPlan::least_size(uint32_t partitions, uint64_t least_slice) {
  return partitions * least_slice / most_turns(partitions);
}

void BatchPlan::pick(uint64_t number, uint64_t rows, const Context& context,
                     std::vector<uint32_t>& picked) const {
  if (per_epoch() == 1) {
    for (uint32_t row = 0; row < rows; ++row) picked.push_back(row);
    return;
  }
  // A random start, lest files that alternate between classes fall in with the turns.
  const uint64_t round = number / turns;
  const uint64_t start = Random(~context.seed, round, context.partition / turns).below(turns);
  if ((start + number) % turns != context.partition % turns) return;

  Random random(context.seed, ~(round / slices), context.partition);
  const uint64_t rotation = random.below(rows);
  const uint64_t slice = Shuffle(slices, random)(round % slices);
  const uint64_t end = rotation + rows * (slice + 1) / slices;
  for (uint64_t row = rotation + rows * slice / slices; row < end; ++row) {
    picked.push_back(row < rows ? row : row - rows);
  }
}

}  // namespace bsp::apps
