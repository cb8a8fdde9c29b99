#pragma once

#include <cstddef>
#include <tuple>
#include <vector>

namespace bsp::apps {

// The weight of either class at each score, from which the area under the ROC curve follows. It is
// exact up to 32,768 distinct scores. Past that, neighbours are pooled into runs that hold at most
// 1/8192 of either class, whatever the scale of the scores; ties are never split.
class AucSketch {
 public:
  struct Bucket {
    double score;
    double positive;
    double negative;
  };

  // In any order.
  void add(std::vector<Bucket> rows);
  void reduce(const AucSketch& other) { merge(other.runs_); }
  // NaN unless both classes have weight.
  double auc() const;

  auto fields() { return std::tie(runs_); }

 private:
  void merge(const std::vector<Bucket>& sorted);
  void pool();

  std::vector<Bucket> runs_;  // By rising score.
};

}  // namespace bsp::apps
