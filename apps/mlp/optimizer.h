// How gradients change the parameters, and when to slow down and stop.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "apps/mlp/elementwise.h"

namespace bsp::apps {

struct Optimizer {
  enum class Method { kAdam, kRprop };

  Method method = Method::kAdam;
  double rate = 0;
  double l2 = 0;
  uint64_t penalised = 0;  // The parameters before the biases.
  uint64_t updates = 0;
  std::vector<float> parameters;
  std::vector<float> first;  // See ParameterSlice.
  std::vector<float> second;

  void start(std::vector<float> initial) {
    parameters = std::move(initial);
    first.assign(parameters.size(), 0);
    second.assign(parameters.size(), method == Method::kRprop ? static_cast<float>(rate) : 0);
  }

  // The gradient is that of the mean loss.
  void step(const float* gradient) {
    // Adam's first steps move every parameter by the whole rate, which would wreck a warm start.
    constexpr double kWarmUpUpdates = 20;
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

  double penalty() const {
    double squares = 0;
    for (size_t i = 0; i < penalised; ++i) squares += double{parameters[i]} * parameters[i];
    return l2 / 2 * squares;
  }
};

// Watches the objective from epoch to epoch. Each time that it levels off, the learning rate is
// cut; when that has stopped helping, training has converged.
struct PlateauSchedule {
  enum class Verdict { kGoOn, kCutRate, kConverged };
  static constexpr double kCut = 0.3;

  double least = std::numeric_limits<double>::max();
  uint64_t least_epoch = 0;
  uint32_t cuts = 0;

  // It has levelled off if `patience` epochs gained less than a share `tolerance` of it.
  Verdict observe(uint64_t epoch, double objective, double tolerance, uint64_t patience) {
    constexpr uint32_t kMostCuts = 2;
    // Lets an objective that is on its way to 0 level off too. It starts near 1.
    constexpr double kNegligibleObjective = 0.005;
    if (objective + tolerance * (objective + kNegligibleObjective) < least) {
      least = objective;
      least_epoch = epoch;
    }
    if (tolerance == 0 || epoch - least_epoch < patience) return Verdict::kGoOn;
    least_epoch = epoch;
    return ++cuts > kMostCuts ? Verdict::kConverged : Verdict::kCutRate;
  }
};

}  // namespace bsp::apps
