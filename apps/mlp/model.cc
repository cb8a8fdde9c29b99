#include "apps/mlp/model.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace bsp::apps {
namespace {

void require(bool holds, const std::string& what) {
  if (!holds) throw InputError("the model's " + what + " do not fit the rest of it");
}

Inputs read_inputs(const Json& stored, const Schema& schema) {
  const Inputs of_columns = Inputs::of_columns(schema);
  Inputs inputs{stored.at("numbers"), stored.at("centers"), stored.at("scales"),
                of_columns.columns,   of_columns.columns,   stored.at("compressed")};
  require(
      inputs.centers.size() == inputs.size() && inputs.scales.size() == inputs.size() &&
          std::ranges::mismatch(inputs.numbers, of_columns.numbers).in2 == of_columns.numbers.end(),
      "inputs");
  const size_t width = Encoding(schema).width();
  for (uint32_t input = inputs.columns; input < inputs.size(); ++input) {
    require(inputs.numbers[input] >= inputs.columns && inputs.numbers[input] < width, "inputs");
    if (inputs.centers[input] != 0) inputs.dense = input + 1;
  }
  for (const uint32_t input : inputs.compressed) {
    require(input < inputs.size(), "inputs");
    inputs.dense = std::max(inputs.dense, input + 1);
  }
  inputs.prepare(ColumnStorage::of_columns(schema));
  return inputs;
}

std::string layers_text(const Network& network, std::span<const float> parameters) {
  std::string text = "[";
  for (size_t layer = 0; layer < network.layers(); ++layer) {
    text += layer == 0 ? R"({"weights":[)" : R"(,{"weights":[)";
    std::vector<float> row(network.widths[layer + 1]);
    for (size_t input = 0; input < network.widths[layer]; ++input) {
      for (size_t output = 0; output < row.size(); ++output) {
        row[output] = parameters[network.weight_at(layer, input, output)];
      }
      if (input > 0) text += ',';
      append_json(text, row);
    }
    text += R"(],"biases":)";
    append_json(text, parameters.subspan(network.biases_at(layer), row.size()));
    text += '}';
  }
  return text += ']';
}

}  // namespace

TrainedNetwork TrainedNetwork::read(const Json& result) {
  const Target target = Target::read(result);
  TrainedNetwork trained{{target.task, read_inputs(result.at("inputs"), read_columns(result))}};
  if (target.task == Task::kRegression) {
    trained.spec.labels = {result.at("output").at("center"), result["output"].at("scale")};
  }
  Network& network = trained.spec.network;
  network.activation = activation_named(result.at("activation").get<std::string>());

  const Json& layers = result.at("layers");
  network.widths.push_back(trained.spec.inputs.size());
  for (const Json& layer : layers) {
    require(layer.at("weights").size() == network.widths.back(), "layers");
    network.widths.push_back(layer.at("biases").size());
    for (const Json& row : layer["weights"]) require(row.size() == network.widths.back(), "layers");
  }
  require(!layers.empty() && network.widths.back() == target.outputs(), "layers");

  trained.parameters.resize(network.parameter_count());
  for (size_t layer = 0; layer < network.layers(); ++layer) {
    for (size_t input = 0; const Json& row : layers.at(layer)["weights"]) {
      for (size_t output = 0; const float weight : row) {
        trained.parameters[network.weight_at(layer, input, output++)] = weight;
      }
      ++input;
    }
    const std::vector<float> biases = layers[layer]["biases"];
    std::ranges::copy(biases, trained.parameters.data() + network.biases_at(layer));
  }
  return trained;
}

void describe_network(const MlpSpec& spec, std::span<const float> parameters, const Schema& schema,
                      Output& output) {
  Json& result = output.result;
  result["activation"] = kActivationNames.at(static_cast<size_t>(spec.network.activation));
  if (spec.task == Task::kRegression) {
    result["output"] = {{"center", spec.labels.center}, {"scale", spec.labels.spread}};
  }
  describe_columns(schema, result);
  const Encoding encoding(schema);
  const Inputs& inputs = spec.inputs;
  Json names = Json::array();
  for (const uint32_t number : inputs.numbers) names.push_back(encoding.name(number));
  result["features"] = std::move(names);
  result["inputs"] = {{"numbers", inputs.numbers},
                      {"centers", inputs.centers},
                      {"scales", inputs.scales},
                      {"compressed", inputs.compressed}};
  output.members.emplace_back("layers", layers_text(spec.network, parameters));
}

NetworkScorer::NetworkScorer(const Json& result) : trained_(TrainedNetwork::read(result)) {
  signature = Target::read(result).signature(read_columns(result));
}

void NetworkScorer::score(Table table, std::span<double> out) const {
  const MlpSpec& spec = trained_.spec;
  const MlpRows examples = MlpRows::encode(std::move(table), signature.features);
  score_rows(examples, spec, trained_.parameters.data(),
             out.last(spec.outputs() * examples.rows).data());
  finish_scores(spec.task, examples.rows, out);
}

}  // namespace bsp::apps
