#include "apps/common/ranking.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace bsp::apps {
namespace {

using Run = Ranking::Run;

constexpr size_t kMostRuns = 32768;
constexpr double kRunsOfAClass = 8192;

void absorb(Run& into, const Run& next) {
  into.positive += next.positive;
  into.negative += next.negative;
}

Run total_of(std::span<const Run> runs) {
  Run total{};
  for (const Run& run : runs) absorb(total, run);
  return total;
}

}  // namespace

void Ranking::add(std::vector<Run> rows) {
  std::erase_if(rows, [](const Run& row) { return std::isnan(row.score); });
  std::ranges::sort(rows, {}, &Run::score);
  merge(rows);
}

void Ranking::merge(const std::vector<Run>& sorted) {
  if (sorted.empty()) return;
  std::vector<Run> all(runs_.size() + sorted.size());
  std::ranges::merge(runs_, sorted, all.begin(), {}, &Run::score, &Run::score);
  size_t last = 0;
  for (const Run& run : std::span(all).subspan(1)) {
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

void Ranking::pool() {
  const Run total = total_of(runs_);
  const double most_positive = total.positive / kRunsOfAClass;
  const double most_negative = total.negative / kRunsOfAClass;
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < runs_.size(); first = end) {
    Run pooled = runs_[end++];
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

double Ranking::auc() const {
  Run below{};
  double area = 0;
  for (const Run& run : runs_) {
    area += run.positive * (below.negative + run.negative / 2);
    absorb(below, run);
  }
  return area / (below.positive * below.negative);
}

}  // namespace bsp::apps
