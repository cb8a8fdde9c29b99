#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

// What `bsp-run allreduce` does in a step, before it sends.
inline void fill(std::vector<double>& values, double first) {
  const auto count = static_cast<int32_t>(values.size());
  for (int32_t i = 0; i < count; ++i) values[i] = first + i;
}

// Times ever longer batches of steps until one lasts `window` seconds: the others are its warm-up.
// `agree` turns this process's time into one that all processes share.
template <class Step, class Agree>
double seconds_per_step(double window, Step step, Agree agree) {
  using Clock = std::chrono::steady_clock;
  step();
  agree(0.0);
  for (int64_t steps = 2;;) {
    const auto began = Clock::now();
    for (int64_t i = 0; i < steps; ++i) step();
    const double seconds = agree(std::chrono::duration<double>(Clock::now() - began).count());
    if (seconds >= window) return seconds / steps;
    steps = 1 + steps * std::min(10.0, 1.2 * window / seconds);
  }
}
