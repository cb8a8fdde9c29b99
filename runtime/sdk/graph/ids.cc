#include <numeric>

#include "bsp/detail/graph/ids.h"
#include "bsp/key_index.h"

namespace bsp::detail::graph {
namespace {

// Ids that lie close together get a bit each, and an id's number is the count of bits before it.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)  // It would choose before TSan starts.
[[gnu::target_clones("popcnt", "default")]]
#endif
void number_by_bits(const PackedIds& ids, uint64_t least, uint64_t most, Numbering& out) {
  struct Block {
    uint32_t bits = 0;
    uint32_t before = 0;
  };
  std::vector<Block> blocks((most - least) / 32 + 1);
  const size_t count = ids.size();
  for (size_t i = 0; i < count; ++i) {
    const uint64_t place = ids[i] - least;
    blocks[place / 32].bits |= 1U << place % 32;
  }
  for (size_t block = 0; block < blocks.size(); ++block) {
    blocks[block].before = out.distinct.size();
    for (uint32_t bits = blocks[block].bits; bits != 0; bits &= bits - 1)
      out.distinct.push_back(least + 32 * block + std::countr_zero(bits));
  }
  for (size_t i = 0; i < count; ++i) {
    const uint64_t place = ids[i] - least;
    const Block block = blocks[place / 32];
    out.numbers[i] = block.before + std::popcount(block.bits & ((1U << place % 32) - 1));
  }
}

void number_by_hashing(const PackedIds& ids, Numbering& out) {
  constexpr size_t kAhead = 16;
  KeyIndex index;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i + kAhead < ids.size()) index.prefetch(ids[i + kAhead]);
    out.numbers[i] = index.add(ids[i]);
  }
  std::vector<std::pair<uint64_t, uint32_t>> sorted;
  sorted.reserve(index.size());
  for (const uint64_t id : index.keys()) sorted.emplace_back(id, sorted.size());
  std::ranges::sort(sorted, {}, &std::pair<uint64_t, uint32_t>::first);
  std::vector<uint32_t> places(sorted.size());
  for (const auto& [id, number] : sorted) {
    places[number] = out.distinct.size();
    out.distinct.push_back(id);
  }
  for (uint32_t& number : out.numbers) number = places[number];
}

}  // namespace

Numbering number_ids(const PackedIds& ids) {
  constexpr uint64_t kMostBitsForAnId = 64;
  if (ids.size() >= UINT32_MAX)
    throw std::length_error("one partition has over 2^32 edges; raise --partitions");
  Numbering out{{}, std::vector<uint32_t>(ids.size())};
  if (ids.empty()) return out;
  uint64_t least = UINT64_MAX;
  uint64_t most = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    least = std::min(least, ids[i]);
    most = std::max(most, ids[i]);
  }
  if ((most - least) / kMostBitsForAnId < ids.size()) {
    number_by_bits(ids, least, most, out);
  } else {
    number_by_hashing(ids, out);
  }
  return out;
}

Ranges Ranges::of_sizes(const std::vector<uint64_t>& sizes) {
  Ranges ranges;
  std::partial_sum(sizes.begin(), sizes.end() - 1, std::back_inserter(ranges.cuts));
  return ranges;
}

Ranges Ranges::between(std::vector<uint64_t> samples, uint32_t partitions) {
  std::ranges::sort(samples);
  Ranges ranges;
  for (uint32_t partition = 1; partition < partitions; ++partition)
    ranges.cuts.push_back(samples.at(samples.size() * partition / partitions));
  return ranges;
}

}  // namespace bsp::detail::graph
