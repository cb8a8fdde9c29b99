// How gradients change the parameters, and when to slow down and stop.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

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

  void start(std::vector<float> initial);
  // The gradient is that of the mean loss.
  void step(const float* gradient);
  double penalty() const;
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
  Verdict observe(uint64_t epoch, double objective, double tolerance, uint64_t patience);
};

}  // namespace bsp::apps
