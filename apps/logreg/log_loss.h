// The workers' side of logistic regression: the log-loss and its derivatives.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "apps/common/features.h"
#include "apps/common/linear_problem.h"

namespace bsp::apps {

// Two classes have one output, the log-odds of class 1. More have one each, under a softmax.
struct Examples {
  Features features;
  uint64_t outputs = 1;
  // Both are padded like the last tile.
  std::vector<int32_t> classes;
  std::vector<double> shares;  // Of the weight of the whole input.
};

struct Fit {
  Answer answer;
  // By how much a row's own class leads the best other one, over the rows that have weight.
  Min<double> least_lead;
  Max<double> greatest_lead;
};

// Tile after tile, and in each output after output.
using Probabilities = std::vector<double>;

void predict(const Examples& examples, std::span<const double> point, Probabilities& out);
// Answers any query but a product, and predicts on the way.
void evaluate(const Examples& examples, const Query& query, Probabilities& probabilities, Fit& out);
void multiply_hessian(const Examples& examples, const Probabilities& probabilities,
                      std::span<const double> vector, SumArray<float>& out);

}  // namespace bsp::apps
