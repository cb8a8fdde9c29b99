#include "tests/sim/workload.h"

#include <fmt/core.h>

#include <bit>

#include "bsp/partition.h"

namespace bsp::sim {
namespace {

constexpr int kRows = 23;

// Adapter makes the app itself, so this is how it learns what to be.
struct Setting {
  Workload workload;
  io::Callback crash;
  io::Callback before_compute;
} next_setting;

// Some partitions count nothing, so that answers with and without counts meet.
int64_t weight_of(uint32_t partition) { return partition % 3 == 1 ? 0 : partition + 1; }

struct Common {
  struct State {
    uint64_t step = 0;
    std::vector<double> totals;
    std::vector<uint64_t> ballast;
  };
  struct Partial {
    Sum<uint64_t> rows;
    Sum<uint64_t> steps;
    double chained = 0;
    SumArray<double> values;
    MaxArray<float> ragged;
  };

  Setting setting = next_setting;

  bool combines() const { return setting.workload.combines; }

  // Every other step, so that the kinds of round follow each other.
  bool is_exact_after(uint64_t step) const { return setting.workload.accumulates && step % 2 == 0; }

  void fill(Partial& out, double basis, uint64_t step, uint64_t rows, Context& context) const {
    setting.before_compute();
    if (setting.workload.poisoned == context.partition && context.step == 2 &&
        (!setting.workload.is_sweep || context.seed == 1)) {
      if (setting.workload.poison_kills) setting.crash();
      throw std::runtime_error("poisoned");
    }
    Random random = context.random(context.partition);
    if (weight_of(context.partition) > 0) context.count("weight", weight_of(context.partition));
    out.rows += rows;
    out.steps += step + 1;
    if (is_exact_after(step)) {
      out.values.resize(2 + setting.workload.array_bytes / sizeof(double));
      for (double value = std::floor(basis * 1e6 * random.uniform()); double& element : out.values)
        element += ++value;
      return;
    }
    out.chained = basis * random.uniform();
    // Magnitudes differ widely, so that any other order of adding rounds differently.
    const double scale = std::ldexp(random.uniform(), static_cast<int>(random.below(30)));
    out.values.resize_for_overwrite(2 + setting.workload.array_bytes / sizeof(double));
    for (double value = basis + scale; double& element : out.values) element = value *= 1.0001;
    out.ragged.resize(random.below(4) * (1 + setting.workload.array_bytes / 64));
    std::ranges::fill(out.ragged, static_cast<float>(random.uniform()));
  }

  // Neither associative nor commutative.
  void combine(Partial& into, const Partial& next) const {
    into.chained = into.chained * 0.75 + next.chained;
  }

  Next update(State& state, const Partial& total, Context& context) const {
    if (total.rows != context.schema.rows || total.steps != context.step * context.partitions ||
        ++state.step != context.step) {
      throw std::logic_error("an answer was lost, doubled or stale");
    }
    int64_t weight = 0;
    for (uint32_t partition = 0; partition < context.partitions; ++partition)
      weight += weight_of(partition);
    if (context.counted("weight") != weight * static_cast<int64_t>(context.step))
      throw std::logic_error("a count was lost or doubled");
    uint64_t hash = std::bit_cast<uint64_t>(total.chained);
    for (const double value : total.values) hash = hash * 31 + std::bit_cast<uint64_t>(value);
    for (const float value : total.ragged) hash = hash * 31 + std::bit_cast<uint32_t>(value);
    state.totals.push_back(Random(hash, 0, 0).uniform());
    state.ballast.assign(setting.workload.state_bytes / sizeof hash, hash);
    if (context.step == setting.workload.step_to_commit) context.request_checkpoint();
    context.metric("total", state.totals.back());
    if (context.step == setting.workload.steps) return Next::kConverged;
    return context.step == 1 ? Next::kSetUp : Next::kContinue;
  }

  Next update(State& state, Results<Partial>& results, Context& context) const {
    Partial total;
    for (const Partial& partial : results) {
      total.rows += partial.rows;
      total.steps += partial.steps;
      total.values.reduce(partial.values);
      combine(total, partial);
    }
    return update(state, total, context);
  }

  void finish(const State& state, Output& output) const { output.result["totals"] = state.totals; }

  static double basis_of(const State& state) {
    uint64_t hash = state.totals.empty() ? 0 : std::bit_cast<uint64_t>(state.totals.back());
    for (const uint64_t word : state.ballast) hash += word;
    return Random(hash, 0, 0).uniform();
  }
};

struct WithoutInput : Common {
  static constexpr Input kInput = Input::kNone;

  bool accumulates(const State& state) const { return is_exact_after(state.step); }

  void compute(const Table&, const State& state, Partial& out, Context& context) const {
    fill(out, basis_of(state), state.step, 0, context);
  }
};

struct WithInput : Common {
  struct Broadcast {
    uint64_t step = 0;
    double newest = 0;
  };
  // The sum of all totals so far, which shows if a step is missed or repeated.
  struct Cache {
    double sum = 0;
  };

  void broadcast(const State& state, Broadcast& out) const {
    out = {state.step, state.totals.empty() ? 0 : state.totals.back()};
  }

  bool accumulates(const Broadcast& given) const { return is_exact_after(given.step); }

  void restore(const Table&, const State& state, Cache& cache, Context&) const {
    for (size_t i = 0; i + 1 < state.totals.size(); ++i) cache.sum += state.totals[i];
  }

  void compute(const Table& table, Cache& cache, const Broadcast& given, Partial& out,
               Context& context) const {
    double basis = cache.sum += given.newest;
    for (uint64_t row = 0; row < table.rows; ++row) {
      basis += (table.numbers[0][row] + table.codes[1][row]) *
               context.random(table.first_row + row).uniform();
    }
    fill(out, basis, given.step, table.rows, context);
  }

  void write(const Table& table, const Broadcast& given, PartFile& file, Context&) const {
    file.row("row", "value");
    for (uint64_t row = 0; row < table.rows; ++row)
      file.row(table.first_row + row, table.numbers[0][row] * given.newest);
  }
};

// Its hash depends on every letter, on their order, and on every step before.
struct WithShards : Common {
  using Message = uint64_t;
  using Base = std::vector<double>;
  struct Shard {
    uint64_t hash = 0;
    uint64_t steps = 0;
  };

  bool accumulates(const State& state) const { return is_exact_after(state.step); }
  void combine_messages(Message& into, const Message& next) const { into = into * 31 + next; }

  void compute(Partition<WithShards>& here, const State& state, Partial& out,
               Context& context) const {
    if (context.step == 1) {
      here.edit_base() = here.input().numbers[0];
      here.drop_input();
    }
    if (context.step == 3 && context.partition % 2 == 0) std::ranges::reverse(here.edit_base());
    Shard& shard = here.shard();
    if (++shard.steps != context.step) throw std::logic_error("a Shard is from another step");
    const auto take = [&](uint64_t from, uint64_t word) {
      shard.hash = Random(shard.hash, from, word).bits();
    };
    here.receive(take);
    here.collect<uint64_t>(take);
    for (const double number : here.base()) take(0, std::bit_cast<uint64_t>(number));

    Random random = context.random(shard.hash);
    for (uint64_t left = random.below(6); left > 0; --left)
      here.send(random.below(4), random.bits());
    for (uint64_t left = random.below(40); left > 0; --left)
      here.post(random.below(context.partitions), random.bits());
    if (context.partition % 2 == 1) here.vote_to_halt();
    fill(out, basis_of(state) + random.uniform(), state.step, here.base().size(), context);
  }

  void write(Partition<WithShards>& here, const State&, PartFile& file, Context&) const {
    file.row("rows", "hash");
    file.row(here.base().size(), here.shard().hash);
  }
};

template <class App>
struct LinkedApp final : runtime::AppSource {
  std::unique_ptr<detail::App> make_app() const override {
    return std::make_unique<detail::Adapter<App>>("sim", "");
  }
  std::string path() const override { return ""; }
  uint64_t checksum() const override { return 0; }
};

}  // namespace

Workload Workload::numbered(uint32_t index) {
  if (index >= kSoundSweeps) {
    // The last has stateful partitions, among which a crash fails the whole job.
    Workload swept =
        numbered(index + 1 < kCount ? kAlone + (index - kSoundSweeps) : kSoundSweeps - 1);
    swept.poisoned = index % swept.partitions;
    swept.poison_kills = !swept.is_stateful && index != kSoundSweeps;
    return swept;
  }
  if (index >= kAlone) {
    Workload swept = numbered((index - kAlone) * 8 + (index - kAlone + 1) % 7);
    swept.poisoned.reset();
    swept.is_sweep = true;
    return swept;
  }
  Random random(index, 0, 0);
  Workload workload;
  workload.partitions = 1 + random.below(random.below(4) == 0 ? 19 : 7);
  workload.steps = 2 + random.below(7);
  workload.is_stateful = index >= kStateless;
  workload.has_input = index % 3 == 0 || workload.is_stateful;
  if (index % 4 == 2) workload.step_to_commit = 1 + index / 4 % 3;
  workload.combines = index % 7 != 3;
  workload.accumulates = index % 5 < 2;
  // Large values are slow to simulate, so few workloads have them: in chunks, in files, in slices.
  if (index % 16 == 1) workload.state_bytes = 132 << 10;
  if (index % 16 == 1 || index % 48 == 6) workload.array_bytes = 129 << 10;
  if (index == 5 || index == 12) workload.state_bytes = 1025 << 10;
  if (workload.state_bytes + workload.array_bytes > 0) {
    workload.steps = 3;
    workload.partitions = 2 + workload.partitions % 4 + (workload.accumulates ? 8 : 0);
  }
  if (index % 24 == 9 || index == 17 || index == 110) {
    workload.poisoned = random.below(workload.partitions);
    workload.poison_kills = index != 9 && index != 110;
  }
  return workload;
}

std::string Workload::input() const {
  std::string text = "number,word\n";
  // Some words hold line breaks, so that a partition may guess wrong and be surveyed again.
  for (int row = 0; row < kRows; ++row)
    text += fmt::format("{},\"w{}{}\"\n", row * 0.37, row % 3, row % 4 == 1 ? "\n7,x\n" : "");
  return text;
}

runtime::Plugin Workload::plugin(io::Callback crash, io::Callback before_compute) const {
  next_setting = {*this, std::move(crash), std::move(before_compute)};
  if (is_stateful) return runtime::Plugin(std::make_shared<LinkedApp<WithShards>>());
  if (has_input) return runtime::Plugin(std::make_shared<LinkedApp<WithInput>>());
  return runtime::Plugin(std::make_shared<LinkedApp<WithoutInput>>());
}

}  // namespace bsp::sim
