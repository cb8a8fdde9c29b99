#include "apps/mlp/network.h"

#include <algorithm>
#include <cmath>

#include "apps/common/kernel.h"
#include "bsp/table.h"

namespace bsp::apps {
namespace {

size_t padded(size_t width) { return round_up(width, kWidthMultiple); }

Matrix<float> shape_of(const Network& network, size_t layer) {
  const size_t inputs = network.widths[layer];
  const size_t outputs = network.widths[layer + 1];
  if (layer == 0) return {nullptr, inputs, padded(outputs)};
  return {nullptr, outputs, padded(inputs)};
}

}  // namespace

Activation activation_named(const std::string& name) {
  const auto found = std::ranges::find(kActivationNames, name);
  if (found == kActivationNames.end()) throw InputError("there is no activation '" + name + "'");
  return static_cast<Activation>(found - kActivationNames.begin());
}

size_t Network::weights_at(size_t layer) const {
  size_t place = 0;
  for (size_t before = 0; before < layer; ++before) place += shape_of(*this, before).size();
  return place;
}

size_t Network::biases_at(size_t layer) const {
  size_t place = weight_count();
  for (size_t before = 0; before < layer; ++before) place += padded(widths[before + 1]);
  return place;
}

size_t Network::weight_at(size_t layer, size_t input, size_t output) const {
  const size_t width = shape_of(*this, layer).width;
  return weights_at(layer) + (layer == 0 ? input * width + output : output * width + input);
}

std::vector<float> Network::initial_parameters(Random random) const {
  std::vector<float> parameters(parameter_count());
  for (size_t layer = 0; layer < layers(); ++layer) {
    const double bound = std::sqrt(3.0 / std::max(widths[layer], 1U));  // LeCun's.
    const auto draw = [&] { return static_cast<float>(bound * (2 * random.uniform() - 1)); };
    for (size_t input = 0; input < widths[layer]; ++input) {
      for (size_t output = 0; output < widths[layer + 1]; ++output) {
        parameters[weight_at(layer, input, output)] = draw();
      }
    }
    // With biases of 0, every unit would bend at the origin, which is too few places for few
    // inputs.
    if (layer + 1 < layers())
      std::generate_n(&parameters[biases_at(layer)], widths[layer + 1], draw);
  }
  return parameters;
}

NetworkPass::NetworkPass(const Network& network, const float* parameters)
    : network_(network),
      parameters_(parameters),
      stride_(kBlockRows * (network.parameter_count() - network.weight_count())) {
  thread_local Scratch<float> scratch;
  memory_ = scratch.take(2 * stride_);
}

template <class T>
Matrix<T> NetworkPass::weights(T* parameters, size_t layer) const {
  const Matrix<float> shape = shape_of(network_, layer);
  return {parameters + network_.weights_at(layer), shape.rows, shape.width};
}

Matrix<float> NetworkPass::values(size_t layer, size_t rows) const {
  const size_t units_before = network_.biases_at(layer) - network_.weight_count();
  return {memory_ + kBlockRows * units_before, rows, padded(network_.widths[layer + 1])};
}

Matrix<float> NetworkPass::forward(const InputBlock& block, const Dropout& dropout) {
  const size_t rows = block.dense.rows;
  for (size_t layer = 0;; ++layer) {
    const Matrix<const float> own = weights(parameters_, layer);
    const Matrix<float> out = values(layer, rows);
    const float* biases = parameters_ + network_.biases_at(layer);
    if (layer == 0) {
      set_product(StridedMatrix::of(block.dense), {own.cells, block.dense.width, own.width}, biases,
                  out);
      add_sparse_product(block.sparse, false, own, out);
    } else {
      fill_rows(biases, out);
      add_dot_products(values(layer - 1, rows), own, out);
    }
    if (layer + 1 == network_.layers()) return out;
    apply_activation(network_.activation, out, slopes(layer, rows));
    if (dropout.rate > 0) drop_out(dropout.rate, dropout.streams, out, slopes(layer, rows));
  }
}

// Each layer's values give way to the derivatives by them, once they have been used.
void NetworkPass::backward(const InputBlock& block, float* gradient) {
  const size_t rows = block.dense.rows;
  for (size_t layer = network_.layers() - 1; layer > 0; --layer) {
    const Matrix<float> errors = values(layer, rows);
    const Matrix<float> inputs = values(layer - 1, rows);
    add_rows(errors, gradient + network_.biases_at(layer));
    add_product(StridedMatrix::of(errors).transposed(), inputs, weights(gradient, layer));
    std::fill_n(inputs.cells, inputs.size(), 0.0F);
    add_product(StridedMatrix::of(errors), weights(parameters_, layer), inputs);
    multiply_cells(slopes(layer - 1, rows), inputs);
  }
  const Matrix<float> errors = values(0, rows);
  const Matrix<float> out = weights(gradient, 0);
  add_rows(errors, gradient + network_.biases_at(0));
  add_product(StridedMatrix::of(block.dense).transposed(), errors,
              {out.cells, block.dense.width, out.width});
  add_sparse_product(block.sparse, true, errors, out);
}

}  // namespace bsp::apps
