#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "runtime/job/accountant.h"
#include "runtime/job/saved_metrics.h"
#include "runtime/sweep/orders.h"
#include "runtime/sweep/record.h"

namespace bsp::runtime::sweep {

// A place for one running trial.
struct Lane {
  struct Standing {
    Task task;
    proto::Progress::Stage stage = proto::Progress::SETTING_UP;
    uint32_t failures = 0;    // In a row.
    bool is_suspect = false;  // Of killing workers.
  };
  // What each leader makes anew.
  struct Live {
    Accountant accountant{1};
    std::unique_ptr<detail::Observers> observers;
    uint64_t prepared_step = 0;
    ValuePtr broadcast;
    bool accumulates = false;
    double progress = 0;
    std::map<std::string, double> newest_metrics;
    MetricHistory history;
  };

  bool is_empty() const { return standing.task.ticket == 0; }

  Standing standing;
  ValuePtr state;
  mutable std::unique_ptr<Live> live;
};

// A sweep's State.
class Course final : public detail::Value {
 public:
  explicit Course(const Plan& plan);
  void save(detail::Writer& out) const override;
  void load(std::string_view bytes) override;
  // Every trial has ended, and none well.
  bool is_lost() const;

  std::vector<Record> records;
  uint64_t tickets = 0;
  std::vector<Lane> lanes;

  // Not stored: what the next step's note is to tell.
  std::set<uint32_t> changed;
  std::string ranking_told;

 private:
  const detail::App& app_;
};

}  // namespace bsp::runtime::sweep
