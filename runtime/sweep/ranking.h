// Which figure scores a trial, and which trials are pruned.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "proto/stored.pb.h"

namespace bsp::runtime::sweep {

// What the master knows of one trial.
struct TrialRecord {
  proto::Trial trial;
  proto::TelemetryTotals totals;
  proto::Ranking
      ranking;  // The metric of its score. Trials of different tasks have different ones.
  std::string rung_metric;  // The metric of its rungs.
  uint32_t rungs_passed = 0;
  // DONE or FAILED once it has ended. That becomes its state when it can no longer be pruned.
  proto::Trial::State final_state = proto::Trial::RUNNING;

  bool is_open() const { return trial.state() <= proto::Trial::RUNNING; }
  bool has_score_for(const proto::Ranking& common) const {
    return trial.has_score() && ranking.metric() == common.metric();
  }
};

using Figures = std::map<std::string, double>;

// None for a figure whose direction is not known.
std::optional<bool> is_more_better(std::string_view name);
bool is_better(double score, double other, const proto::Ranking& ranking);

// Sets the trial's score. False if the figures do not have it.
bool take_score(TrialRecord& record, const Figures& figures);
// The ranking of the first trial with a validation score, or else of the first with any score.
proto::Ranking common_ranking(std::span<const TrialRecord> records, bool only_done);

// After take_score(), for a trial that goes on. Its rungs are at `prune_after` validations, twice
// as many, four times, and so on.
void count_validation(TrialRecord& record, uint32_t prune_after);

// A trial is pruned if at some rung it is behind the median of the trials before it. Only those
// count, and it stays undecided until they have come as far: so it never depends on who ran when.
// Later folds and bags are pruned if their setting's first is.
enum class Pruning { kUndecided, kKeep, kPrune };
Pruning decide_pruning(std::span<TrialRecord> records, size_t trial, size_t settings);

}  // namespace bsp::runtime::sweep
