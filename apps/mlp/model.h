// A trained network, as result.json holds it and as `predict` runs it.
#pragma once

#include <span>
#include <vector>

#include "apps/common/labels.h"
#include "apps/mlp/rows.h"
#include "bsp/model.h"

namespace bsp::apps {

struct TrainedNetwork {
  MlpSpec spec;
  std::vector<float> parameters;

  // Throws an InputError if the parts do not fit together.
  static TrainedNetwork read(const Json& result);
};

// `schema` is the one whose features the spec's inputs refer to.
void describe_network(const MlpSpec& spec, std::span<const float> parameters, const Schema& schema,
                      Output& output);

class NetworkScorer final : public Scorer {
 public:
  explicit NetworkScorer(const Json& result);
  void score(Table table, std::span<double> out) const override;

 private:
  TrainedNetwork trained_;
};

}  // namespace bsp::apps
