#include "apps/common/auc_sketch.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace bsp::apps {
namespace {

using Bucket = AucSketch::Bucket;

constexpr size_t kMostRuns = 32768;
constexpr double kRunsOfAClass = 8192;

void absorb(Bucket& into, const Bucket& next) {
  into.positive += next.positive;
  into.negative += next.negative;
}

Bucket total_of(std::span<const Bucket> runs) {
  Bucket total{};
  for (const Bucket& run : runs) absorb(total, run);
  return total;
}

}  // namespace

void AucSketch::add(std::vector<Bucket> rows) {
  std::erase_if(rows, [](const Bucket& row) { return std::isnan(row.score); });
  std::ranges::sort(rows, {}, &Bucket::score);
  merge(rows);
}

void AucSketch::merge(const std::vector<Bucket>& sorted) {
  if (sorted.empty()) return;
  std::vector<Bucket> all(runs_.size() + sorted.size());
  std::ranges::merge(runs_, sorted, all.begin(), {}, &Bucket::score, &Bucket::score);
  size_t last = 0;
  for (const Bucket& run : std::span(all).subspan(1)) {
    if (all[last].score == run.score) {
      absorb(all[last], run);
    } else {
      all[++last] = run;
    }
  }
  all.resize(last + 1);
  runs_ = std::move(all);
  if (runs_.size() <= kMostRuns) return;
  pool();
  runs_.shrink_to_fit();  // Answers are kept between steps, and a sweep has many.
}

void AucSketch::pool() {
  const Bucket total = total_of(runs_);
  const double most_positive = total.positive / kRunsOfAClass;
  const double most_negative = total.negative / kRunsOfAClass;
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < runs_.size(); first = end) {
    Bucket pooled = runs_[end++];
    while (end < runs_.size() && pooled.positive + runs_[end].positive <= most_positive &&
           pooled.negative + runs_[end].negative <= most_negative) {
      absorb(pooled, runs_[end++]);
    }
    // At the middle, and halfway between the middle two, so that neither class drifts.
    const size_t count = end - first;
    pooled.score =
        std::midpoint(runs_[first + (count - 1) / 2].score, runs_[first + count / 2].score);
    runs_[kept++] = pooled;
  }
  runs_.resize(kept);
}

double AucSketch::auc() const {
  Bucket below{};
  double area = 0;
  for (const Bucket& run : runs_) {
    area += run.positive * (below.negative + run.negative / 2);
    absorb(below, run);
  }
  return area / (below.positive * below.negative);
}

}  // namespace bsp::apps
