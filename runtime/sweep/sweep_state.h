#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "runtime/sweep/record.h"
#include "runtime/sweep/sweep_broadcast.h"
#include "runtime/telemetry/saved_metrics.h"
#include "runtime/telemetry/telemetry_collector.h"

namespace bsp::runtime::sweep {

// A place for one running trial.
struct TrialSlot {
  struct Stored {
    Task task;
    proto::Progress::Stage stage = proto::Progress::SETTING_UP;
    uint32_t failures = 0;    // In a row.
    bool is_suspect = false;  // Of killing workers.
  };
  // What each leader makes anew.
  struct Transient {
    TelemetryCollector telemetry_collector{1};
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
  // Every trial has ended, and none well.
  bool all_failed() const;

  std::vector<TrialRecord> records;
  uint64_t attempts = 0;
  std::vector<TrialSlot> slots;

  // Not stored: what the next step's note is to tell.
  std::set<uint32_t> changed;
  std::string reported_ranking;

 private:
  const detail::App& app_;
};

}  // namespace bsp::runtime::sweep
