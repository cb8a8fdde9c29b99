#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "runtime/sweep/ranking.h"
#include "runtime/sweep/sweep_broadcast.h"
#include "runtime/telemetry/saved_metrics.h"
#include "runtime/telemetry/telemetry_collector.h"

namespace bsp::runtime::sweep {

// A place for one running trial.
struct TrialSlot {
  struct Stored {
    TrialTask task;
    proto::Progress::Stage stage = proto::Progress::SETTING_UP;
    uint32_t failures = 0;    // In a row.
    bool is_suspect = false;  // Of killing workers.
  };
  // Not stored: each leader builds it again.
  struct Transient {
    TelemetryCollector telemetry{1};
    std::unique_ptr<detail::Observers> observers;
    uint64_t prepared_step = 0;
    ValuePtr broadcast;
    bool accumulates = false;
    double progress = 0;
    std::map<std::string, double> newest_metrics;
    MetricHistory history;
  };

  bool is_empty() const { return stored.task.attempt == 0; }

  Stored stored;
  ValuePtr state;
  mutable std::unique_ptr<Transient> transient;
};

// A sweep's State.
class SweepState final : public detail::Value {
 public:
  explicit SweepState(const Plan& plan);
  void save(detail::Writer& out) const override;
  void load(std::string_view bytes) override;
  // Every trial has ended, and none is DONE.
  bool all_failed() const;

  std::vector<TrialRecord> records;
  uint64_t attempts = 0;
  std::vector<TrialSlot> slots;

  // Not stored: what report_changes() has yet to report, and has reported.
  std::set<uint32_t> changed;
  std::string reported_ranking;

 private:
  const detail::App& app_;
};

}  // namespace bsp::runtime::sweep
