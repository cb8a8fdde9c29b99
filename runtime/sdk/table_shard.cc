#include "bsp/table_shard.h"

#include <algorithm>
#include <cmath>

#include "growth.h"

namespace bsp {
namespace {

// A large table's rows are all cache misses, so each loop asks for them this many keys ahead.
constexpr size_t kAhead = 12;

// GCC drops a call that only prefetches.
[[gnu::always_inline]] inline void prefetch(const float* cells, size_t count) {
  constexpr size_t kInLine = 16;
  constexpr size_t kMost = 8 * kInLine;  // By then the processor has seen where it goes.
  count = std::min(count, kMost);
  for (size_t i = 0; i < count; i += kInLine) __builtin_prefetch(cells + i);
  __builtin_prefetch(cells + count - 1);
}

void sgd(float* __restrict values, const float* __restrict gradient, size_t width, float rate) {
  for (size_t i = 0; i < width; ++i) values[i] -= rate * gradient[i];
}

void adagrad(float* __restrict values, float* __restrict squares, const float* __restrict gradient,
             size_t width, float rate) {
  for (size_t i = 0; i < width; ++i) {
    squares[i] += gradient[i] * gradient[i];
    values[i] -= rate * gradient[i] / std::sqrt(squares[i]);
  }
}

}  // namespace

void TableShard::adopt(const TableSpec& spec) {
  constexpr uint32_t kWidest = 1 << 20;
  const bool has_squares = spec.optimizer.method == RowOptimizer::Method::kAdaGrad;
  const uint32_t stride = spec.width * (has_squares ? 2 : 1);
  const auto require = [&](bool holds, const char* what) {
    if (!holds) throw std::invalid_argument("the table '" + spec.name + "' " + what);
  };
  require(spec.width >= 1 && spec.width <= kWidest, "needs a width from 1 to 1048576");
  require(!has_squares || spec.optimizer.first_squares > 0, "needs first_squares above 0");
  require(width_ == 0 || (width_ == spec.width && stride_ == stride),
          "has changed its width or its optimiser");
  width_ = spec.width;
  stride_ = stride;
}

void TableShard::find(std::span<const uint64_t> keys, const Maker* maker,
                      std::vector<uint32_t>& numbers) {
  numbers.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i + 4 * kAhead < keys.size()) index_.prefetch(keys[i + 4 * kAhead]);
    if (i + 2 * kAhead < keys.size()) index_.prefetch_keys(keys[i + 2 * kAhead]);
    const size_t before = size();
    numbers[i] = maker != nullptr ? index_.add(keys[i]) : index_.find(keys[i]);
    if (maker != nullptr && size() > before) make_row(keys[i], *maker);
  }
}

void TableShard::make_row(uint64_t key, const Maker& maker) {
  detail::reserve_more(cells_, stride_);
  cells_.resize(cells_.size() + width_);
  cells_.resize(size() * stride_, maker.spec.optimizer.first_squares);
  if (!maker.spec.initialize) return;
  Random random(maker.seed, maker.table, key);
  maker.spec.initialize(random, row(size() - 1));
}

void TableShard::gather(std::span<const uint32_t> numbers, float* out) const {
  for (size_t i = 0; i < numbers.size(); ++i, out += width_) {
    if (i + kAhead < numbers.size() && numbers[i + kAhead] != KeyIndex::kAbsent) {
      prefetch(row(numbers[i + kAhead]).data(), width_);
    }
    if (numbers[i] != KeyIndex::kAbsent) std::ranges::copy(row(numbers[i]), out);
  }
}

void TableShard::descend(std::span<const uint32_t> numbers, const float* gradients,
                         const RowOptimizer& optimizer) {
  for (size_t i = 0; i < numbers.size(); ++i, gradients += width_) {
    if (i + kAhead < numbers.size()) prefetch(row(numbers[i + kAhead]).data(), stride_);
    float* values = row(numbers[i]).data();
    if (optimizer.method == RowOptimizer::Method::kSgd) {
      sgd(values, gradients, width_, optimizer.rate);
    } else {
      adagrad(values, values + width_, gradients, width_, optimizer.rate);
    }
  }
}

}  // namespace bsp
