#pragma once

#include <cstdint>
#include <string>

#include "proto/stored.pb.h"

namespace bsp::runtime::sweep {

// What the master knows of one trial.
struct TrialRecord {
  proto::Trial trial;
  proto::TelemetryTotals totals;
  proto::Ranking ranking;   // What its score is: trials of other tasks have other figures.
  std::string rung_metric;  // And its rungs.
  uint32_t rungs_passed = 0;
  // What it has come to. That becomes its state once it is sure not to be pruned.
  proto::Trial::State ending = proto::Trial::RUNNING;

  bool is_open() const { return trial.state() <= proto::Trial::RUNNING; }
  bool has_score_for(const proto::Ranking& common) const {
    return trial.has_score() && ranking.metric() == common.metric();
  }
};

}  // namespace bsp::runtime::sweep
