// simulate COUNT [FIRST]   runs that many seeds, and stops at the first broken promise.
// simulate --seed SEED     replays one seed, and prints all that happens in it.
#include <fmt/core.h>

#include <csignal>
#include <string>
#include <vector>

#include "tests/sim/scenario.h"

namespace {

using bsp::sim::Report;
using bsp::sim::run_scenario;

// A run of this many seeds that does not reach each of these paths has stopped testing them.
constexpr uint64_t kEnoughForRarePaths = 3000;
constexpr const char* kRarePaths[] = {
    "ambushed",    "benched", "blamed",  "damaged",    "resigned", "retried", "speculated",
    "stalled",     "RELEASE", "FORWARD", "NEED_STATE", "BUNDLE",   "RELAY",   "REDUCED",
    "rolled_back", "RECEIPT", "SAVED",   "crashed",    "resumed"};

uint64_t running_seed = 0;

// A broken invariant aborts, and its seed must not be lost.
void name_the_seed(int signal) {
  std::fprintf(stderr, "seed %ju crashes\n", static_cast<uintmax_t>(running_seed));
  std::_Exit(128 + signal);
}

int replay(uint64_t seed) {
  const Report report = run_scenario(seed, /*traces=*/true);
  fmt::print("{}\n", report.violation.empty() ? "every promise held" : report.violation);
  return report.violation.empty() ? 0 : 1;
}

int explore(uint64_t count, uint64_t first) {
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, name_the_seed);
  std::map<std::string, uint64_t> sightings;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    running_seed = seed;
    Report report = run_scenario(seed, /*traces=*/false);
    if (seed % 100 == 0 && run_scenario(seed, /*traces=*/false).history != report.history)
      report.violation = "it does not replay";
    if (!report.violation.empty()) {
      fmt::print("seed {0} breaks a promise {1}\nreplay it with: simulate --seed {0}\n", seed,
                 report.violation);
      return 1;
    }
    for (const auto& [name, times] : report.sightings) sightings[name] += times;
  }
  for (const auto& [name, times] : sightings) fmt::print("{:>12} {}\n", times, name);
  for (const char* path : kRarePaths) {
    if (sightings[path] > 0 || count < kEnoughForRarePaths) continue;
    fmt::print("no seed has reached '{}'\n", path);
    return 1;
  }
  fmt::print("every promise held in {} seeds\n", count);
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 2 && arguments[0] == "--seed") return replay(std::stoull(arguments[1]));
  return explore(std::stoull(arguments.at(0)),
                 arguments.size() > 1 ? std::stoull(arguments[1]) : 0);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\nusage: simulate COUNT [FIRST] | simulate --seed SEED\n", error.what());
  return 2;
}
