#include "bsp/bsp.h"

struct Mean {
  struct Options {
    std::string column;
    void declare(bsp::Flags& flags) { flags.add("column", column, "What to average").required(); }
  } options;
  struct State {
    double mean = 0;
  };
  struct Partial {
    bsp::Sum<double> sum, count;
  };

  void compute(const bsp::Table& table, const State&, Partial& out, bsp::Context& context) const {
    for (const double cell : table.numbers[context.schema.find(options.column)]) {
      if (std::isnan(cell)) continue;
      out.sum += cell;
      out.count += 1;
    }
  }
  bsp::Next update(State& state, const Partial& total, bsp::Context&) const {
    state.mean = total.sum / total.count;
    return bsp::Next::kConverged;
  }
  void finish(const State& state, bsp::Output& out) const { out.result["mean"] = state.mean; }
};

BSP_APP(Mean, "mean", "The mean of one column");
