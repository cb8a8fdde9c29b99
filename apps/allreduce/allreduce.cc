// The cluster's health check, and the benchmark of a bare superstep.
#include <bit>
#include <chrono>
#include <span>
#include <thread>

#include "bsp/bsp.h"

namespace {

constexpr uint64_t kDefaultSteps = 100;
constexpr size_t kProbes = 16;

uint64_t fold(uint64_t hash, uint64_t value) { return bsp::Random(hash, 0, value).bits(); }

// Reads a few evenly spaced elements, other ones in each step: to read them all would cost a pass.
uint64_t fold_sample(uint64_t hash, std::span<const double> values, uint64_t step) {
  const size_t stride = values.size() / kProbes + 1;
  for (size_t i = fold(0, step) % stride; i < values.size(); i += stride) {
    hash = fold(hash, std::bit_cast<uint64_t>(values[i]));
  }
  return hash;
}

struct Allreduce {
  static constexpr bsp::Input kInput = bsp::Input::kNone;

  struct Options {
    bsp::ByteSize size{8};
    double compute_ms = 0;
    bool no_combine = false;

    void declare(bsp::Flags& flags) {
      flags.add("bytes", size, "Size of each partition's vector").between(1, 1 << 30);
      flags.add("compute-ms", compute_ms, "Milliseconds that each partition sleeps in a step")
          .between(0, 86'400'000);
      flags.add("no-combine", no_combine, "Send every vector to the master uncombined");
    }
  } options;

  struct State {
    uint64_t checksum = 0;
    bsp::SumArray<double> sum;
  };

  struct Partial {
    bsp::Sum<uint64_t> receipt;  // For the broadcast that the partition was given.
    bsp::SumArray<double> values;
  };

  bool combines() const { return !options.no_combine; }

  // Whole numbers add up exactly, in any order. So --no-combine gives the same checksum too.
  bool accumulates(const State&) const { return true; }

  size_t length() const { return (options.size.bytes + sizeof(double) - 1) / sizeof(double); }

  void compute(const bsp::Table&, const State& state, Partial& out, bsp::Context& context) const {
    if (options.compute_ms > 0) {
      std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(options.compute_ms));
    }
    out.receipt += fold_sample(fold(state.checksum, context.partition), state.sum, context.step);

    const auto first = static_cast<double>(context.random(context.partition).below(1U << 30));
    const auto count = static_cast<int32_t>(length());
    const bool is_first = out.values.empty();
    out.values.resize_for_overwrite(count);
    double* values = out.values.data();
    for (int32_t i = 0; i < count; ++i) values[i] = (is_first ? 0 : values[i]) + first + i;
  }

  bsp::Next update(State& state, Partial& total, bsp::Context& context) const {
    std::swap(state.sum, total.values);
    return end_step(state, total.receipt, context);
  }

  bsp::Next update(State& state, bsp::Results<Partial>& results, bsp::Context& context) const {
    uint64_t receipts = 0;
    state.sum.resize(0);
    for (const Partial& partial : results) {
      receipts += partial.receipt;
      state.sum.reduce(partial.values);
    }
    return end_step(state, receipts, context);
  }

  static bsp::Next end_step(State& state, uint64_t receipts, const bsp::Context& context) {
    state.checksum = fold_sample(fold(state.checksum, receipts), state.sum, context.step);
    if (context.step_limit == 0) context.metric("progress", 1.0 * context.step / kDefaultSteps);
    const bool done = context.step_limit == 0 && context.step >= kDefaultSteps;
    return done ? bsp::Next::kLimit : bsp::Next::kContinue;
  }

  void finish(const State& state, bsp::Output& output) const {
    const uint64_t checksum = state.checksum >> 11;  // Every JSON reader keeps 53 bits.
    const size_t bytes = length() * sizeof(double);
    output.result["steps"] = output.steps;
    output.result["bytes"] = bytes;
    output.result["checksum"] = checksum;
    output.summary = std::to_string(output.steps) + " steps of " + std::to_string(bytes) +
                     " bytes, checksum " + std::to_string(checksum) + "\n";
  }
};

}  // namespace

BSP_APP(Allreduce, "allreduce", "Sums a vector over all partitions: a health check and benchmark");
