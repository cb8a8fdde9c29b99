#pragma once

#include <compare>
#include <cstdint>

namespace bsp::coord {

// A number that cannot be mixed up with one of another meaning.
template <class Tag, class Number>
class StrongId {
 public:
  constexpr StrongId() = default;
  constexpr explicit StrongId(Number value) : value_(value) {}

  constexpr Number value() const { return value_; }
  constexpr StrongId operator+(Number count) const { return StrongId(value_ + count); }
  constexpr auto operator<=>(const StrongId&) const = default;

 private:
  Number value_ = 0;
};

// Numbers the leaders of a run. It is the version of the znode `leader`.
using Epoch = StrongId<struct EpochTag, int32_t>;
// Numbers the steps of a job from 1. Step 0 stands for its start, and its commit holds the layout.
using Step = StrongId<struct StepTag, uint64_t>;
// Names one session of one worker, within an epoch. Later ones are greater.
using WorkerId = StrongId<struct WorkerTag, uint64_t>;

}  // namespace bsp::coord
