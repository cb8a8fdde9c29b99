#include "apps/mlp/optimizer.h"

#include <algorithm>

#include "apps/mlp/elementwise.h"

namespace bsp::apps {
namespace {

// Adam's first steps move every parameter by the whole rate, which would wreck a warm start.
constexpr double kWarmUpUpdates = 20;
constexpr uint32_t kMostCuts = 2;
// Lets an objective that is on its way to 0 level off too. It starts near 1.
constexpr double kNegligibleObjective = 0.005;

}  // namespace

void Optimizer::start(std::vector<float> initial) {
  parameters = std::move(initial);
  first.assign(parameters.size(), 0);
  second.assign(parameters.size(), method == Method::kRprop ? static_cast<float>(rate) : 0);
}

void Optimizer::step(const float* gradient) {
  ++updates;
  const auto step_part = [&](size_t from, size_t end, double strength) {
    const ParameterSlice slice{
        parameters.data() + from, first.data() + from, second.data() + from,
        gradient + from,          end - from,          static_cast<float>(strength)};
    if (method == Method::kRprop) return rprop_step(slice);
    adam_step(slice, rate * std::min(1.0, updates / kWarmUpUpdates), updates);
  };
  step_part(0, penalised, l2);
  step_part(penalised, parameters.size(), 0);
}

double Optimizer::penalty() const {
  double squares = 0;
  for (size_t i = 0; i < penalised; ++i) squares += double{parameters[i]} * parameters[i];
  return l2 / 2 * squares;
}

PlateauSchedule::Verdict PlateauSchedule::observe(uint64_t epoch, double objective,
                                                  double tolerance, uint64_t patience) {
  if (objective + tolerance * (objective + kNegligibleObjective) < least) {
    least = objective;
    least_epoch = epoch;
  }
  if (tolerance == 0 || epoch - least_epoch < patience) return Verdict::kGoOn;
  least_epoch = epoch;
  return ++cuts > kMostCuts ? Verdict::kConverged : Verdict::kCutRate;
}

}  // namespace bsp::apps
