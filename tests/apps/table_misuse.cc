// In every step each partition pushes -1 for key 7 of two tables, unless it is told to slip.
#include <bsp/partition.h>
#include <bsp/sparse_table.h>

struct TableMisuse {
  static constexpr bsp::Input kInput = bsp::Input::kNone;
  using Here = bsp::Partition<TableMisuse>;

  struct Options {
    std::string slip;
    uint64_t at = 3;
    void declare(bsp::Flags& flags) {
      flags.add("slip", slip, "What it leaves out: all, second or push");
      flags.add("at", at, "The step in which it does");
    }
  } options;

  struct Shard {
    std::array<bsp::TableShard, 2> tables;
  };
  struct State {};
  struct Partial {};

  bool slips(const char* what, const bsp::Context& context) const {
    return options.slip == what && options.at == context.step;
  }

  template <class Use>
  void open(Here& here, const bsp::Context& context, Use use) const {
    const size_t count = slips("all", context) ? 0 : slips("second", context) ? 1 : 2;
    for (size_t i = 0; i < count; ++i) {
      const bsp::TableSpec spec{std::to_string(i), 1, {bsp::RowOptimizer::Method::kSgd, 1}};
      bsp::SparseTable table(here, here.shard().tables[i], spec, context);
      use(table);
    }
  }

  Partial compute(Here& here, const State&, bsp::Context& context) const {
    open(here, context, [&](bsp::SparseTable& table) {
      const std::array<uint64_t, 1> keys{7};
      table.push(keys, std::array{-1.0F});
      if (slips("push", context)) table.gradient(0)[0] = 1;
      table.pull(keys);
    });
    return {};
  }

  void write(Here& here, const State&, bsp::PartFile& file, bsp::Context& context) const {
    open(here, context, [](bsp::SparseTable&) {});
    for (const bsp::TableShard& table : here.shard().tables) {
      if (table.size() > 0) file.row(table.key(0), table.row(0)[0]);
    }
  }

  bsp::Next update(State&, const Partial&, bsp::Context&) const { return bsp::Next::kContinue; }
  void finish(const State&, bsp::Output&) const {}
};
BSP_APP(TableMisuse, "table_misuse", "Pushes that could get lost");
