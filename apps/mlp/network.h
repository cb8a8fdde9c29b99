// A network of fully connected layers: where its parameters lie, and the passes through it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "apps/common/matrix.h"
#include "apps/mlp/elementwise.h"
#include "bsp/random.h"

namespace bsp::apps {

inline constexpr std::array<const char*, 2> kActivationNames = {"relu", "tanh"};
// Throws an InputError.
Activation activation_named(const std::string& name);

// The parameters are one array: each layer's weights, and then each layer's biases. Padding is 0
// and stays so. The first layer has a row for each input, as sparse inputs need; the others have
// one for each output. So no pass transposes anything.
struct Network {
  std::vector<uint32_t> widths;  // Inputs, hidden layers, outputs.
  Activation activation = Activation::kRelu;

  size_t layers() const { return widths.size() - 1; }
  size_t weight_count() const { return weights_at(layers()); }
  size_t parameter_count() const { return biases_at(layers()); }

  size_t weight_at(size_t layer, size_t input, size_t output) const;
  size_t weights_at(size_t layer) const;
  size_t biases_at(size_t layer) const;

  // Random weights that keep the size of the signal from layer to layer.
  std::vector<float> initial_parameters(Random random) const;
};

// Up to kBlockRows rows of inputs.
struct InputBlock {
  Matrix<const float> dense;           // The first inputs, without padding.
  std::span<const SparseCell> sparse;  // The others.
};

// Few enough that a block's activations stay in cache.
inline constexpr size_t kBlockRows = 64;

struct Dropout {
  double rate = 0;
  std::span<Random> streams;  // One for each row.
};

// A thread has one NetworkPass at a time.
class NetworkPass {
 public:
  NetworkPass(const Network& network, const float* parameters);

  // Returns the outputs, before any link function.
  Matrix<float> forward(const InputBlock& block, const Dropout& dropout = {});
  // The caller has replaced the outputs by the loss's derivatives. Adds the parameters' to
  // `gradient`.
  void backward(const InputBlock& block, float* gradient);

 private:
  template <class T>
  Matrix<T> weights(T* parameters, size_t layer) const;
  Matrix<float> values(size_t layer, size_t rows) const;
  float* slopes(size_t layer, size_t rows) const { return values(layer, rows).cells + stride_; }

  const Network& network_;
  const float* parameters_;
  size_t stride_;  // From a layer's values to its activation's slopes.
  float* memory_;
};

}  // namespace bsp::apps
