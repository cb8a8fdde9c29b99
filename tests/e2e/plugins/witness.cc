// An app that counts, speaks and observes wherever it can, and has a real bug on request.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <stdexcept>

#include "bsp/bsp.h"
#include "cues.h"

namespace {

// One line of a file, which many processes append to.
void testify(const std::string& path, const std::string& line) {
  if (!path.empty()) std::ofstream(path, std::ios::app) << line + "\n";
}

void leave_no_core() {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
}

// It dies as it would without sanitizers.
[[gnu::noipa, gnu::no_sanitize("undefined")]] double weigh_wrongly(const double* weight) {
  leave_no_core();
  struct sigaction usual{};
  sigaction(SIGABRT, nullptr, &usual);
  sigaction(SIGSEGV, &usual, nullptr);
  return *weight;
}

struct Witness {
  struct Options {
    std::string log;
    std::string bug = "none";
    std::string say;
    int names = 0;

    void declare(bsp::Flags& flags) {
      flags.add("log", log, "Where the observers write");
      flags.add("bug", bug,
                "In step 4: compute, abort or throw on partition 2, or update; or name");
      flags.add("say", say, "What every partition says in every step");
      flags.add("names", names, "How many more counters partition 0 has");
    }
  } options;
  puppet::Cues cues;

  struct State {
    double total = 0;
  };
  struct Partial {
    bsp::Sum<double> sum;
  };
  struct Cache {};

  struct OnMaster {
    void before_job(const State&, bsp::Context& context) const { note("before job", context); }
    void before_step(const State&, bsp::Context& context) const { note("before step", context); }
    void after_step(const State& state, bsp::Context& context) const {
      note("after step", context);
      context.metric("total", state.total);
    }
    // A template, as an observer for any app would have.
    void after_job(const auto&, bsp::Context& context) const {
      note("after job", context);
      context.say(name + " has seen " + std::to_string(context.counted("rows written")) + " rows");
    }
    void note(const std::string& moment, bsp::Context& context) const {
      testify(log, name + " " + moment + " " + std::to_string(context.step));
      context.count(name + " " + moment);
    }
    std::string name;
    std::string log;
  };

  struct OnWorker {
    void before_job(bsp::Context& context) const { note("before job", context); }
    void before_step(bsp::Context& context) const { note("before step", context); }
    void after_step(bsp::Context& context) const { note("after step", context); }
    void after_job(bsp::Context& context) const { note("after job", context); }
    void note(const std::string& moment, bsp::Context& context) const {
      testify(log, "partition " + std::to_string(context.partition) + " " + moment + " " +
                       std::to_string(context.step));
      context.count("worker " + moment);
    }
    std::string log;
  };

  auto master_observers() const {
    return std::tuple(OnMaster{"outer", options.log}, OnMaster{"inner", options.log});
  }
  auto worker_observers() const { return OnWorker{options.log}; }

  void completed(const bsp::Completion& completion) const {
    cues.play("completed", 0, 0);
    const std::string job_output = completion.output.substr(0, completion.output.find("/trial-"));
    const bool is_whole = access((job_output + "/_SUCCESS").c_str(), F_OK) == 0;
    testify(options.log, std::string(is_whole ? "completed " : "too early ") +
                             bsp::Json::parse(completion.read("result.json"))["total"].dump());
  }

  State init(bsp::Context& context) const {
    context.count("inits");
    context.say("hello");
    return {};
  }

  bsp::Table load(bsp::Table table, bsp::Context& context) const {
    context.count("rows loaded", static_cast<int64_t>(table.rows));
    if (context.partition == 1) context.say("loaded");
    return table;
  }

  void restore(const bsp::Table&, const State&, Cache&, bsp::Context& context) const {
    context.count("restores");
  }

  Partial compute(const bsp::Table& table, Cache&, const State& state,
                  bsp::Context& context) const {
    Partial partial;
    for (const double cell : table.numbers[0]) {
      partial.sum += cell + state.total;
      context.count("rows");
    }
    context.metric("sum", partial.sum);
    if (!options.say.empty()) context.say(options.say);
    if (context.partition == 2 && context.step % 2 == 0) context.say("even");
    for (int i = 0; i < options.names && context.partition == 0; ++i)
      context.count(std::to_string(i));
    if (context.partition == 2 && context.step == 4) {
      if (options.bug == "compute") partial.sum += weigh_wrongly(nullptr);
      if (options.bug == "abort") {
        leave_no_core();
        std::abort();
      }
      if (options.bug == "throw") throw std::out_of_range("no such weight");
    }
    // After the counting, so that a call that fails has counted.
    cues.play("compute", context.step, context.partition);
    return partial;
  }

  bsp::Next update(State& state, const Partial& total, bsp::Context& context) const {
    state.total = total.sum / context.counted("rows loaded");
    context.count("updates");
    if (options.bug == "name") context.metric("two\nlines", 1);
    if (context.step == 4 && options.bug == "update") state.total += weigh_wrongly(nullptr);
    cues.play("update", context.step, 0);
    return context.store().peek("stop") ? bsp::Next::kEarly : bsp::Next::kContinue;
  }

  void write(const bsp::Table& table, const State& state, bsp::PartFile& file,
             bsp::Context& context) const {
    file.row("total");
    file.row(state.total);
    context.count("rows written", static_cast<int64_t>(table.rows));
    if (context.partition == 0) context.say("written");
    cues.play("write", 0, context.partition);
  }

  void finish(const State& state, bsp::Output& output) const {
    output.result["total"] = state.total + cues.play("finish", 0, 0);
  }
};

}  // namespace

BSP_APP(Witness, "witness", "Counts, speaks and observes");
