#include "apps/gbdt/key_matrix.h"

namespace bsp::apps::gbdt {
namespace {

// Free of branches, so that a loop over it is vectorised.
Key key_of_cell(double cell) {
  constexpr Key kInfinity = 0x7f80'0000;
  const auto bits = std::bit_cast<Key>(static_cast<float>(cell));
  const Key size = bits & ~kZeroKey;
  const Key key = key_of(std::bit_cast<float>(size == kInfinity ? bits - 1 : bits));
  return key & (size > kInfinity ? kMissingKey : ~Key{0});
}

// The key of a number's absolute value.
Key size_of(Key key) { return key ^ static_cast<Key>(static_cast<int32_t>(~key) >> 31); }

// Of a tile. A zero has the key of a number that is too small, so the cells decide for that key.
bool may_be_beyond_floats(const double* cells, const Key* keys, size_t count) {
  const Key least = key_of(std::numeric_limits<float>::min());
  uint32_t small = 0;
  uint32_t large = 0;
  for (size_t r = 0; r < count; ++r) {
    const Key size = size_of(keys[r]);
    small |= size <= least;
    large |= size == key_of(kLargestFloat);
  }
  if (small == 0) return large != 0;
  uint64_t bits = 0;
  for (size_t r = 0; r < count; ++r) {
    const Key size = size_of(keys[r]);
    bits |= std::bit_cast<uint64_t>(cells[r]) & -static_cast<uint64_t>(size <= least);
  }
  return large != 0 || bits << 1 != 0;
}

Key key_of_code(int32_t code) { return std::max(code + 1, 0); }

std::vector<double> unless_floats(std::vector<double> numbers) {
  const auto is_float = [](double number) {
    return narrow(number) == number || std::isnan(number);
  };
  return std::ranges::all_of(numbers, is_float) ? std::vector<double>() : std::move(numbers);
}

}  // namespace

// A large column may be bunched where its spread does not show it, such as times among zeros.
bool needs_doubles(const Column& column) {
  constexpr double kLarge = 1000;
  const double centre = std::abs(column.mean);
  return centre + column.stddev > kLarge || centre > kLarge * column.stddev;
}

double kept_number(double cell, const Column& column) {
  return needs_doubles(column) || is_beyond_floats(cell) ? cell : static_cast<float>(cell);
}

double KeyMatrix::find_entry(size_t row, uint32_t feature) const {
  const uint32_t* end = features.data() + offsets[row + 1];
  const uint32_t* found = std::lower_bound(features.data() + offsets[row], end, feature);
  return found != end && *found == feature ? entry(found - features.data()) : 0;
}

KeyMatrix KeyMatrix::of(Table table, const Schema& schema) {
  KeyMatrix rows{.count = static_cast<uint32_t>(table.rows),
                 .width = schema.sparse ? 0 : static_cast<uint32_t>(table.numbers.size())};
  rows.doubles.resize(std::max(rows.width, 1u));
  if (schema.sparse) {
    rows.keys.resize(table.sparse.values.size());
    std::ranges::transform(table.sparse.values, rows.keys.begin(),
                           [](double cell) { return key_of_cell(cell); });
    rows.offsets = std::move(table.sparse.offsets);
    rows.features = std::move(table.sparse.indices);
    rows.doubles[0] = unless_floats(std::move(table.sparse.values));
    return rows;
  }
  rows.keys.resize(rows.padded() * rows.width);
  for (size_t feature = 0; feature < rows.width && rows.count > 0; ++feature) {
    std::vector<double>& numbers = table.numbers[feature];
    const Column& column = schema.columns[feature];
    bool is_doubtful = false;
    const std::vector<int32_t>& codes = table.codes[feature];
    for (size_t first = 0; first < rows.count; first += kTile) {
      const size_t size = std::min(kTile, rows.count - first);
      Key* out = &rows.keys[first * rows.width + feature * kTile];
      if (numbers.empty()) {
        for (size_t r = 0; r < size; ++r) out[r] = key_of_code(codes[first + r]);
      } else {
        for (size_t r = 0; r < size; ++r) out[r] = key_of_cell(numbers[first + r]);
        is_doubtful = is_doubtful || may_be_beyond_floats(&numbers[first], out, size);
      }
    }
    if (!needs_doubles(column)) {
      if (!is_doubtful) continue;
      for (double& cell : numbers) cell = kept_number(cell, column);
    }
    rows.doubles[feature] = unless_floats(std::move(numbers));
  }
  return rows;
}

}  // namespace bsp::apps::gbdt
