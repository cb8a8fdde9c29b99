#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "bsp/random.h"
#include "bsp/table.h"

namespace bsp {

// What update() decides.
enum class Next {
  kContinue,
  kSetUp,  // Continue, but State is no result yet: to reach --steps here fails the job.
  // The job is over; result.json gives the reason as `stopped`.
  kConverged,
  kLimit,
  kEarly,
};

class Store;

namespace detail {
class StoreBackend;

class TelemetrySink {
 public:
  virtual void metric(std::string_view name, double value) = 0;
  virtual void count(std::string_view name, int64_t amount) = 0;
  virtual void say(std::string_view text) = 0;
  virtual int64_t counted(std::string_view name) const = 0;

 protected:
  ~TelemetrySink() = default;
};
}  // namespace detail

// Where a call stands in the job. It says nothing of workers or clocks, which must not matter.
struct Context {
  const Schema& schema;
  uint64_t seed = 0;
  uint32_t partitions = 1;
  uint64_t step_limit = 0;  // --steps, or 0.
  uint64_t step = 0;        // From 1; 0 in init() and load().
  uint32_t partition = 0;   // On workers.

  // Key it by global row number, or by partition.
  Random random(uint64_t key) const { return {seed, step, key}; }

  // These three show once the step is committed, and count once however often the call is made.
  // Those of init() and load() belong to step 1. In restore() they do nothing. They are for the
  // thread that was handed this Context.

  // A figure of this step. What partitions give under one name is summed.
  void metric(std::string_view name, double value) const {
    if (telemetry != nullptr) telemetry->metric(name, value);
  }
  // Adds to a total of the whole job.
  void count(std::string_view name, int64_t amount = 1) const {
    if (telemetry != nullptr) telemetry->count(name, amount);
  }
  // One line for the person who runs the job. Up to 20 are shown in a step, and 1000 in all.
  void say(std::string_view text) const {
    if (telemetry != nullptr) telemetry->say(text);
  }

  // In update(), and on the master after a step or the job: a counter's total, this step included.
  int64_t counted(std::string_view name) const {
    return telemetry != nullptr ? telemetry->counted(name) : 0;
  }

  // The job's key-value store: see bsp/store.h.
  Store store() const;

  // In compute(): nobody wants this answer any more, so a long call may return early.
  bool cancelled() const {
    return cancel_flag != nullptr && cancel_flag->load(std::memory_order_relaxed);
  }

  // In update(): this step is to be committed, whatever that costs.
  void request_checkpoint() { wants_checkpoint = true; }

  bool wants_checkpoint = false;
  detail::TelemetrySink* telemetry = nullptr;
  const std::atomic<bool>* cancel_flag = nullptr;
  detail::StoreBackend* store_backend = nullptr;
  std::string_view store_prefix;  // Each trial of a sweep has keys of its own.
};

}  // namespace bsp
