// Counts the rows for each value of a column, however many values there are.
#include <bsp/partition.h>

#include <bit>

struct Distinct {
  using Message = uint64_t;
  struct Shard {
    std::map<uint64_t, uint64_t> rows;
  };
  struct State {
    uint64_t values = 0;
  };
  struct Partial {
    bsp::Sum<uint64_t> values;
  };

  void combine_messages(Message& into, const Message& next) const { into += next; }

  Partial compute(bsp::Partition<Distinct>& here, const State&, bsp::Context& context) const {
    if (context.step == 1) {
      for (const double value : here.input().numbers[0])
        here.send(std::bit_cast<uint64_t>(value + 0.0), 1);
      here.drop_input();
    }
    here.receive([&](uint64_t key, uint64_t rows) { here.shard().rows[key] = rows; });
    here.vote_to_halt();
    return {here.shard().rows.size()};
  }

  bsp::Next update(State& state, const Partial& total, bsp::Context&) const {
    state.values = total.values;
    return bsp::Next::kContinue;
  }

  void write(bsp::Partition<Distinct>& here, const State&, bsp::PartFile& file,
             bsp::Context&) const {
    file.row("value", "rows");
    for (const auto& [key, rows] : here.shard().rows) file.row(std::bit_cast<double>(key), rows);
  }

  void finish(const State& state, bsp::Output& output) const {
    output.result["values"] = state.values;
  }
};
BSP_APP(Distinct, "distinct", "The rows for each value of the first column");
