// A linear model as result.json has it: for the features as they are given.
#pragma once

#include <span>
#include <vector>

#include "apps/common/encoding.h"
#include "apps/common/labels.h"
#include "bsp/model.h"

namespace bsp::apps {

struct LinearModel {
  std::vector<std::vector<double>> weights;  // For each output, parallel to the features.
  std::vector<double> intercepts;

  static LinearModel read(const Json& result);
  // For one output: adds `unseen` to the score of just those rows that set none of the indicators.
  void fold_in(const TextFeatures& text, double unseen);
  // Adds `intercept` and `weights`.
  void describe(Output& output) const;
  // Writes table.rows scores for each output in turn. `sparse` is what Encoding::take_sparse()
  // gave.
  void score(const Table& table, const SparseRows& sparse, const Encoding& encoding,
             double* out) const;
};

class LinearScorer final : public Scorer {
 public:
  explicit LinearScorer(const Json& result);
  void score(Table table, std::span<double> out) const override;

 private:
  LinearModel model_;
};

// Writes an earlier model's parameters into `point`, matching features and classes by name. Returns
// how many features it has found.
size_t copy_earlier_model(const Json& result, const Target& target, const Schema& schema,
                          std::span<double> point);

}  // namespace bsp::apps
