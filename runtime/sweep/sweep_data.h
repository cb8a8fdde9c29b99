// The loaded partitions of a sweep. Trials share them where their options allow.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "bsp/detail/partition_input.h"
#include "runtime/sweep/plan.h"
#include "runtime/telemetry/telemetry.h"

namespace bsp::runtime::sweep {

struct LoadedData {
  std::shared_ptr<detail::Value> data;
  Telemetry telemetry;
};

// A sweep's Data: the app's own if all trials load alike, and otherwise the rows as they were read.
class SweepData final : public detail::Value {
 public:
  explicit SweepData(const Plan& plan);
  SweepData(const Plan& plan, detail::PartitionInput input, const Context& job_context);
  void save(detail::Writer& out) const override;
  void load(std::string_view bytes) override;

  const LoadedData& shared() const { return shared_; }
  LoadedData load_for(const Trial& trial, const Context& job_context) const;

 private:
  const Plan& plan_;
  LoadedData shared_;
  detail::PartitionInput input_;
};

// What the running trials have loaded from one SweepData. Equal Data is held once. Data that
// exceeds the worker's memory budget is dropped after each step.
class LoadCache {
 public:
  explicit LoadCache(const Plan& plan) : plan_(plan) {}

  const LoadedData* find(const Trial& trial) const;
  const LoadedData& add(const Trial& trial, const SweepData& source, const Context& job_context);
  void keep_only(const std::set<uint32_t>& wanted);

 private:
  struct Reservation {
    ~Reservation() { budget.charge(bytes, 0); }
    io::Budget& budget;
    uint64_t bytes = 0;
    bool fits = false;
    uint64_t checksum = 0;
  };
  struct Entry {
    LoadedData loaded;
    std::shared_ptr<Reservation> charge;
  };

  const Plan& plan_;
  std::map<uint32_t, Entry> entries_;  // By Trial::load.
};

}  // namespace bsp::runtime::sweep
