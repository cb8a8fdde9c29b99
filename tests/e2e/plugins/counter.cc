// Counts its steps. Built with GROWN or CHANGED, it stands for later builds of one plugin.
#include <fstream>

#include "bsp/bsp.h"
#include "cues.h"

namespace {

struct Counter {
  static constexpr bsp::Input kInput = bsp::Input::kNone;

  struct Options {
    uint64_t count = 3;
#ifdef CHANGED
    uint64_t stride = 2;
#else
    uint64_t stride = 1;
#endif
    std::string reads;
    std::string writes;

    void declare(bsp::Flags& flags) {
      flags.add("count", count, "Where it stops").limits_length();
      flags.add("stride", stride, "What a step adds");
      flags.add("reads", reads, "A file whose first word goes into the result").path();
      flags.add("writes", writes, "A file that it adds a line to").output_path();
    }
  } options;
  puppet::Cues cues;

  struct State {
#ifdef CHANGED
    double count = 0;
#else
    uint64_t count = 0;
#endif
#ifdef GROWN
    std::optional<bool> began_here;
#endif
  };
  struct Partial {};

  State init(bsp::Context&) const {
    State state;
#ifdef GROWN
    state.began_here = true;
#endif
    return state;
  }

  Partial compute(const bsp::Table&, const State&, bsp::Context& context) const {
    cues.play("compute", context.step, context.partition);
    return {};
  }

  bsp::Next update(State& state, const Partial&, bsp::Context&) const {
    state.count += options.stride;
    return state.count < options.count ? bsp::Next::kContinue : bsp::Next::kLimit;
  }

  void finish(const State& state, bsp::Output& output) const {
    output.result["count"] = state.count;
#ifdef GROWN
    output.result["began_here"] = state.began_here.has_value();
#endif
    std::string word;
    std::ifstream(options.reads) >> word;
    output.result["word"] = word;
    std::ofstream(options.writes, std::ios::app) << "done\n";
  }
};

}  // namespace

BSP_APP(Counter, "counter", "Counts its steps");
