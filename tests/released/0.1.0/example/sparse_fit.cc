// A linear model of LIBSVM rows, with as many weights as all workers together can hold.
#include <bsp/partition.h>
#include <bsp/sparse_table.h>

struct SparseFit {
  static constexpr bsp::Input kInput = bsp::Input::kLabelled;
  static constexpr uint64_t kBatches = 10;
  struct Shard {
    bsp::TableShard weights;
  };
  struct State {};
  struct Partial {};

  static bsp::TableSpec spec() { return {"weights", 1, {.rate = 0.5F}}; }

  // A batch takes two steps. It is every tenth row of each partition.
  Partial compute(bsp::Partition<SparseFit>& here, const State&, bsp::Context& context) const {
    bsp::SparseTable weights(here, here.shard().weights, spec(), context);
    if (context.step % 2 == 0) return {};
    const bsp::Table& table = here.input();
    const auto& [offsets, indices, values] = table.sparse;
    const uint64_t next = (context.step + 1) / 2;

    for (size_t row = (next - 1) % kBatches, at = 0; at < weights.pulled(); row += kBatches) {
      const std::span x = std::span(values).subspan(offsets[row], offsets[row + 1] - offsets[row]);
      double error = -table.numbers[0][row];
      for (size_t i = 0; i < x.size(); ++i) error += x[i] * weights.row(at + i)[0];
      for (const double value : x) weights.gradient(at++)[0] += static_cast<float>(error * value);
    }
    weights.push();

    std::vector<uint64_t> keys;
    for (size_t row = next % kBatches; row + 1 < offsets.size(); row += kBatches)
      keys.insert(keys.end(), indices.data() + offsets[row], indices.data() + offsets[row + 1]);
    weights.pull(keys);
    return {};
  }

  bsp::Next update(State&, const Partial&, bsp::Context& context) const {
    return context.step < 1000 ? bsp::Next::kContinue : bsp::Next::kLimit;
  }

  void write(bsp::Partition<SparseFit>& here, const State&, bsp::PartFile& file,
             bsp::Context& context) const {
    bsp::TableShard& own = here.shard().weights;
    const bsp::SparseTable with_last_pushes(here, own, spec(), context);
    file.row("feature", "weight");
    for (size_t i = 0; i < own.size(); ++i)
      file.row(own.key(i) + context.schema.index_base, own.row(i)[0]);
  }

  void finish(const State&, bsp::Output&) const {}
};
BSP_APP(SparseFit, "sparse_fit", "Least squares on LIBSVM rows, by AdaGrad on a sparse table");
