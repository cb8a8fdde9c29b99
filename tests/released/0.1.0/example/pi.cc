// Estimates pi by throwing darts, until somebody has seen enough:
//
//   bsp-run ./libpi.so --job pi --output out &
//   bsp-run store pi set stop now
#include "bsp/bsp.h"

struct Pi {
  static constexpr bsp::Input kInput = bsp::Input::kNone;
  static constexpr int kDarts = 10000;  // Of one partition in one step.

  struct State {
    uint64_t darts = 0, hits = 0;
    double pi() const { return 4.0 * hits / darts; }
  };
  struct Partial {
    bsp::Sum<uint64_t> darts, hits;
  };

  Partial compute(const bsp::Table&, const State&, bsp::Context& context) const {
    bsp::Random random = context.random(context.partition);
    uint64_t hits = 0;
    for (int dart = 0; dart < kDarts; ++dart) {
      const double x = random.uniform(), y = random.uniform();
      hits += x * x + y * y < 1 ? 1 : 0;
    }
    context.count("darts", kDarts);
    return {kDarts, hits};
  }

  bsp::Next update(State& state, const Partial& total, bsp::Context& context) const {
    state.darts += total.darts;
    state.hits += total.hits;
    context.metric("pi", state.pi());
    if (!context.store().peek("stop")) return bsp::Next::kContinue;
    context.say("stopping, as asked");
    return bsp::Next::kEarly;
  }

  void finish(const State& state, bsp::Output& output) const {
    output.result["pi"] = state.pi();
    output.result["steps"] = output.steps;
    output.summary = "Pi is about " + std::to_string(state.pi());
  }
};

BSP_APP(Pi, "pi", "Estimates pi until it is told to stop");
