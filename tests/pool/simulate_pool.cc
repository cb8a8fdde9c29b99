// simulate_pool SEED SLOTS WORKERS MEAN_MS elastic|tasks ONE_WAY_US open|dial: response times on
// 100 agents at 80% load, as one JSON object.
#include <fmt/core.h>

#include <string>

#include "tests/pool/simulation.h"

int main(int argc, char** argv) {
  using namespace bsp::sim;
  if (argc != 8) {
    std::fputs(
        "usage: simulate_pool SEED SLOTS WORKERS MEAN_MS elastic|tasks ONE_WAY_US open|dial\n",
        stderr);
    return 2;
  }
  const auto number = [argv](int index) { return static_cast<uint32_t>(std::stoul(argv[index])); };
  const PoolModel model{.seed = number(1),
                        .slots = number(2),
                        .latency = std::chrono::microseconds(number(6)),
                        .dials = std::string(argv[7]) == "dial",
                        .workers = number(3),
                        .mean_length = std::chrono::milliseconds(number(4)),
                        .is_elastic = std::string(argv[5]) == "elastic"};
  const std::vector<JobFate> pool = run_on_pool(model);
  const std::vector<JobFate> ideal = run_centrally(model);
  double probes = 0;
  for (const JobFate& job : pool) probes += job.probes;
  fmt::print(R"({{"median": {}, "ideal_median": {}, "p95": {}, "ideal_p95": {}, "probes": {}}})"
             "\n",
             response_quantile(pool, 0.5), response_quantile(ideal, 0.5),
             response_quantile(pool, 0.95), response_quantile(ideal, 0.95),
             probes / model.jobs / model.workers);
}
