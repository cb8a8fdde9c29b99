#pragma once

#include <cmath>
#include <map>
#include <string>

#include "bsp/random.h"
#include "tests/apps/harness.h"

namespace bsp::test {

using Flags = std::map<std::string, std::string>;

// Four features of few values, one with gaps, and last a number that depends on them.
inline Rows make_rows(size_t count, uint64_t seed, bool with_gaps = true) {
  Rows rows;
  for (size_t r = 0; r < count; ++r) {
    Random random(seed, 0, r);
    const auto draw = [&](uint64_t values) { return static_cast<double>(random.below(values)); };
    Row row{draw(9) - 4, draw(40), draw(8) == 0 ? draw(5) - 2 : 0, draw(6)};
    row.push_back(row[0] * (row[1] > 20 ? 1 : -1) + 2 * row[2] + (row[3] == 2) + random.normal());
    if (with_gaps && row[3] == 2) row[3] = NAN;
    rows.push_back(row);
  }
  return rows;
}

inline Rows with_classes(Rows rows, int classes) {
  for (Row& row : rows) row.back() = classes == 2 ? row.back() > 0 : (row[4] > -1) + (row[4] > 1);
  return rows;
}

// These follow docs/apps/gbdt.md, for numeric features.
inline size_t child(const Json& tree, size_t node, const Row& row) {
  const auto cell = static_cast<float>(row[tree["feature"][node]]);
  return tree["left"][node].get<size_t>() + (std::isnan(cell)
                                                 ? tree["missing_left"][node] == 0
                                                 : cell >= tree["value"][node].get<float>());
}

inline size_t leaf(const Json& tree, const Row& row) {
  size_t node = 0;
  while (tree["left"][node] != 0) node = child(tree, node, row);
  return node;
}

inline double margin(const Json& model, const Row& row) {
  double sum = 0;
  for (const Json& tree : model["trees"]) sum += tree["value"][leaf(tree, row)].get<double>();
  return model["base"][0].get<double>() + sum / (model["forest"] ? model["trees"].size() : 1);
}

// Of a forest's classes.
inline Row probabilities(const Json& model, const Row& row) {
  const Row prior = model["prior"];
  const double each = 1.0 / model["trees"].size();
  Row mean(model["classes"].size());
  for (const Json& tree : model["trees"]) {
    const size_t node = leaf(tree, row);
    const double value = tree["value"][node];
    if (mean.size() == 2) {
      mean[0] += each * (1 - prior[0] - value);
      mean[1] += each * (prior[0] + value);
      continue;
    }
    const Json& shares = tree["shares"][std::to_string(node)];
    for (size_t i = 0; i < shares[0].size(); ++i) {
      mean[shares[0][i]] += each * shares[1][i].get<double>();
    }
    for (size_t k = 0; k < mean.size(); ++k) mean[k] += each * value * prior[k];
  }
  return mean;
}

class Gbdt : public AppTest {
 protected:
  static DriverJob job(const std::string& path, Flags flags) {
    if (path.ends_with(".csv")) flags.emplace("label", "x4");
    flags.emplace("trees", "10");
    return {.plugin = "gbdt", .inputs = {path}, .flags = std::move(flags), .partitions = 5};
  }
  Json train(const Rows& rows, Flags flags = {}) {
    return run(job(csv(rows), std::move(flags))).result;
  }
  std::string keep(const Json& result) {
    return saved({{.files = {{"result.json", result.dump()}}}});
  }
  Json predict(const Json& model, const std::string& path) {
    return run({.plugin = "predict", .inputs = {path}, .flags = {{"model", keep(model)}}}).result;
  }
};

}  // namespace bsp::test
