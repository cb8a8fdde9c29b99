// The losses that models minimise: log-loss under a sigmoid or a softmax, and half the squared
// error.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bsp::apps {

enum class Task : uint8_t { kBinary, kMulticlass, kRegression };

// Some rows as the objective sees them; T is float or double. Arrays of scores, predictions and
// derivatives hold `rows` values for each output in turn. Only multiclass has more than one output.
template <class T>
struct LabelView {
  Task task;
  size_t outputs;
  size_t rows;
  const T* labels = nullptr;   // Class numbers, or values. Without them the loss is 0.
  const T* weights = nullptr;  // Without them, each row weighs 1.

  double weight(size_t row) const { return weights ? weights[row] : 1; }
};

// Turns scores into predictions: the probability of class 1, of each class, or the value as it is.
// Returns the weighted sum of the losses.
template <class T>
double activate(const LabelView<T>& view, T* scores);

// The weighted first and second derivatives of each row's loss by its scores. `curvatures` may be
// null, and `slopes` may be `predictions`.
template <class T>
void differentiate(const LabelView<T>& view, const T* predictions, T* slopes, T* curvatures);

}  // namespace bsp::apps
