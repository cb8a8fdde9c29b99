// An app that uses every optional part of the API, and misbehaves on cue. Its result changes if a
// row or step is lost or doubled, if sums are taken in another order, or if a Cache or any byte of
// State is recovered wrongly.
#include <bit>
#include <cmath>

#include "bsp/bsp.h"
#include "cues.h"

namespace {

constexpr uint64_t kSetUpSteps = 2;

uint64_t fold(uint64_t hash, uint64_t value) { return bsp::Random(hash, 0, value).bits(); }

// It changes with any bit of what the C library's functions give.
uint64_t hash_of_libm(bsp::Random random, uint64_t draws) {
  uint64_t hash = 0;
  for (; draws > 0; --draws) {
    const double x = 3 * random.uniform();
    for (const double value : {std::exp(x), std::log(x), std::pow(x, x), std::sin(x), std::atan(x),
                               std::tanh(x), random.normal()})
      hash = fold(hash, std::bit_cast<uint64_t>(value));
  }
  return hash;
}

struct Puppet {
  struct Options {
    bsp::ByteSize state_size{8};
    bsp::ByteSize array_size{0};
    double sample = 0.5;
    uint64_t rest = 0;
    uint64_t libm = 0;

    void declare(bsp::Flags& flags) {
      flags.add("state", state_size, "Size of the ballast in State");
      flags.add("array", array_size, "Size of the array in a Partial");
      flags.add("sample", sample, "Share of the rows that a step draws").between(0, 1);
      flags.add("rest", rest, "The step in which it converges");
      flags.add("libm", libm, "How often each call uses exp, log and the like");
    }
  } options;
  puppet::Cues cues;

  struct State {
    std::vector<double> pulls{1};  // One for each step so far, and the coming one.
    uint64_t rows_counted = 0;
    uint64_t hash = 0;
    std::vector<uint64_t> ballast;
  };
  struct Broadcast {
    double pull = 0;
  };
  struct Cache {
    std::vector<double> scores;
  };
  struct Partial {
    bsp::Sum<double> score;
    bsp::Sum<uint64_t> rows;
    bsp::SumArray<double> array;
  };

  static void advance(const bsp::Table& table, double pull, Cache& cache) {
    cache.scores.resize(table.rows);
    for (size_t row = 0; row < table.rows; ++row) {
      cache.scores[row] = 0.9 * cache.scores[row] + pull * table.numbers[0][row];
    }
  }

  bsp::Table load(bsp::Table table, bsp::Context& context) const {
    cues.play("load", 0, context.partition);
    return table;
  }

  void restore(const bsp::Table& table, const State& state, Cache& cache, bsp::Context&) const {
    for (size_t i = 0; i + 1 < state.pulls.size(); ++i) advance(table, state.pulls[i], cache);
  }

  Partial compute(const bsp::Table& table, Cache& cache, const Broadcast& broadcast,
                  bsp::Context& context) const {
    // Before the cue, so that a call that throws leaves a Cache that must not be used again.
    advance(table, broadcast.pull, cache);
    Partial partial{cues.play("compute", context.step, context.partition), table.rows};
    for (size_t row = 0; row < table.rows; ++row) {
      if (context.random(table.first_row + row).uniform() < options.sample) {
        partial.score += cache.scores[row];
      }
    }
    partial.score += static_cast<double>(hash_of_libm(context.random(0), options.libm) % 1000);
    context.count("rows", static_cast<int64_t>(table.rows));
    partial.array.resize(options.array_size.bytes / sizeof(double));
    for (double value = partial.score; double& element : partial.array) element = value *= 1.00001;
    return partial;
  }

  void write(const bsp::Table& table, const Broadcast& broadcast, bsp::PartFile& file,
             bsp::Context& context) const {
    const double noise = cues.play("write", 0, context.partition);
    file.row("row", "value");
    for (size_t row = 0; row < table.rows; ++row) {
      file.row(table.first_row + row, broadcast.pull * table.numbers[0][row] + noise);
    }
  }

  State init(bsp::Context&) const {
    return {.ballast = std::vector<uint64_t>(options.state_size.bytes / sizeof(uint64_t))};
  }

  void broadcast(const State& state, Broadcast& out) const { out.pull = state.pulls.back(); }

  bsp::Next update(State& state, const Partial& total, bsp::Context& context) const {
    const double score = total.score + cues.play("update", context.step, 0);
    state.pulls.push_back(std::cos(score));
    state.rows_counted += total.rows;
    if (context.counted("rows") != static_cast<int64_t>(state.rows_counted))
      throw std::logic_error("a count was lost or doubled");
    state.hash = fold(state.hash, std::bit_cast<uint64_t>(score));
    state.hash += hash_of_libm(context.random(1), options.libm);
    for (const double element : total.array)
      state.hash = state.hash * 31 + std::bit_cast<uint64_t>(element);
    for (uint64_t& word : state.ballast) state.hash = word += state.hash * 31 + 1;
    context.metric("pull", state.pulls.back());
    if (context.step == options.rest) return bsp::Next::kConverged;
    return context.step <= kSetUpSteps ? bsp::Next::kSetUp : bsp::Next::kContinue;
  }

  void finish(const State& state, bsp::Output& output) const {
    output.result["pull"] = state.pulls.back() + cues.play("finish", 0, 0);
    output.result["rows_counted"] = state.rows_counted;
    output.result["hash"] = std::to_string(state.hash);
    output.summary = "The puppet bows.";
  }
};

}  // namespace

BSP_APP(Puppet, "puppet", "Misbehaves when a test pulls its strings");
