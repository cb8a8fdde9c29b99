#include "apps/gbdt/binned_rows.h"

#include <array>

#include "apps/common/feature_index.h"
#include "apps/common/scratch.h"
#include "apps/gbdt/divide.h"

namespace bsp::apps::gbdt {
namespace {

// A feature's least keys as a search tree in an array, where each step down is one addition.
class BinFinder {
 public:
  BinFinder(const Binning& binning, const BinnedFeature& feature)
      : levels_(std::bit_width(feature.bins - 1)) {
    const Key* least = &binning.least_keys[feature.first_cell];
    for (size_t width = 1, gap = size_t{1} << levels_; gap > 1; width *= 2, gap /= 2) {
      for (size_t i = 0; i < width; ++i) tree_[width + i] = least[i * gap + gap / 2] - 1;
    }
  }

  // Of a tile's keys, several abreast.
  void find(const Key* keys, uint8_t* bins) const {
    constexpr size_t kAbreast = 8;
    const size_t levels = levels_;
    for (size_t first = 0; first < kTile; first += kAbreast) {
      size_t at[kAbreast] = {1, 1, 1, 1, 1, 1, 1, 1};
      for (size_t level = 0; level < levels; ++level) {
#pragma GCC unroll 8
        for (size_t r = 0; r < kAbreast; ++r) at[r] += at[r] + (tree_[at[r]] < keys[first + r]);
      }
#pragma GCC unroll 8
      for (size_t r = 0; r < kAbreast; ++r) bins[first + r] = at[r] - (size_t{1} << levels);
    }
  }

 private:
  size_t levels_;
  std::array<Key, kMostBins> tree_{};
};

}  // namespace

BinnedRows::BinnedRows(const KeyMatrix& rows, const Binning& binning)
    : padded_(rows.padded()),
      cells_(binning.cells()),
      dense_(binning.dense),
      groups_(binning.groups),
      columns_(padded_ * dense_) {
  if (rows.count == 0) return;
  rows.is_sparse() ? bin_entries(rows, binning) : bin_table(rows, binning);
  if (entries_.empty()) offsets_ = {};
  entries_.shrink_to_fit();
  gather_groups();
}

void BinnedRows::bin_table(const KeyMatrix& rows, const Binning& binning) {
  constexpr size_t kAtOnce = 16;  // Their trees fit the L1 cache.
  for (size_t start = 0; start < dense_; start += kAtOnce) {
    const auto some = std::span(binning.features).subspan(start, std::min(kAtOnce, dense_ - start));
    std::vector<BinFinder> finders;
    for (const BinnedFeature& feature : some) finders.emplace_back(binning, feature);
    for (size_t first = 0; first < rows.count; first += kTile) {
      for (size_t j = 0; j < some.size(); ++j) {
        finders[j].find(rows.tile(first, some[j].feature),
                        &columns_[(start + j) * padded_ + first]);
      }
    }
  }
  for (size_t place = 0; place < dense_; ++place) {
    const BinnedFeature& feature = binning.features[place];
    uint8_t* bins = &columns_[place * padded_];
    for (size_t r = 0; r < rows.count && feature.first_exact; ++r) {
      bins[r] = binning.refine(feature, bins[r], rows.number(r, feature.feature));
    }
  }
  const auto many_categories = std::span(binning.features).subspan(dense_);
  if (many_categories.empty()) return;
  offsets_.push_back(0);
  for (size_t r = 0; r < rows.count; ++r) {
    for (const BinnedFeature& feature : many_categories) {
      const Key key = rows.key(r, feature.feature);
      if (key != kMissingKey) entries_.push_back(feature.first_cell + key);
    }
    offsets_.push_back(entries_.size());
  }
}

void BinnedRows::bin_entries(const KeyMatrix& rows, const Binning& binning) {
  std::vector<uint32_t> features;
  features.reserve(binning.features.size());
  for (const BinnedFeature& feature : binning.features) features.push_back(feature.feature);
  const FeatureIndex places(features);
  for (size_t place = 0; place < dense_; ++place) {
    std::fill_n(&columns_[place * padded_], padded_, binning.features[place].implied_bin);
  }
  offsets_.push_back(0);
  for (size_t r = 0; r < rows.count; ++r) {
    for (size_t i = rows.offsets[r]; i < rows.offsets[r + 1]; ++i) {
      const uint32_t place = places.find(rows.features[i]);
      if (place == FeatureIndex::kAbsent) continue;
      const BinnedFeature& feature = binning.features[place];
      uint32_t bin = binning.bin_of(feature, rows.keys[i]);
      if (feature.first_exact) bin = binning.refine(feature, bin, rows.entry(i));
      if (place < dense_) {
        columns_[place * padded_ + r] = bin;
      } else if (bin != feature.implied_bin) {
        entries_.push_back(feature.first_cell + bin);
      }
    }
    offsets_.push_back(entries_.size());
  }
}

void BinnedRows::gather_groups() {
  words_.resize(groups_.size() * padded_);
  for (size_t place = 0; place < dense_; ++place) {
    uint64_t* __restrict words = &words_[place / FeatureGroup::kMostWidth * padded_];
    const uint8_t* __restrict bins = &columns_[place * padded_];
    const size_t shift = place % FeatureGroup::kMostWidth * 8;
    for (size_t r = 0, end = padded_; r < end; ++r) words[r] |= uint64_t{bins[r]} << shift;
  }
}

uint32_t BinnedRows::find_bin(const BinnedFeature& feature, uint32_t row) const {
  if (offsets_.empty() || offsets_[row] == offsets_[row + 1]) return feature.implied_bin;
  const uint32_t end = feature.first_cell + feature.bins;
  const uint32_t* last = &entries_[offsets_[row]];  // Becomes the last entry below `end`, if any.
  for (size_t count = offsets_[row + 1] - offsets_[row]; count > 1; count -= count / 2) {
    last += last[count / 2] < end ? count / 2 : 0;
  }
  const uint32_t bin = *last - feature.first_cell;
  return bin < feature.bins ? bin : feature.implied_bin;
}

size_t BinnedRows::divide(const SplitRule& route, std::span<uint32_t> rows) const {
  if (rows.empty()) return 0;
  thread_local Scratch<uint8_t> scratch;
  uint8_t* const sides = scratch.take(rows.size());
  const uint8_t* goes_right = route.goes_right.data();
  if (route.place < dense_) {
    const uint8_t* bins = &columns_[route.place * padded_];
#pragma GCC unroll 4
    for (size_t i = 0; i < rows.size(); ++i) sides[i] = goes_right[bins[rows[i]]];
  } else {
    for (size_t i = 0; i < rows.size(); ++i)
      sides[i] = goes_right[find_bin(route.feature, rows[i])];
  }
  return divide_by_side(rows, sides);
}

}  // namespace bsp::apps::gbdt
