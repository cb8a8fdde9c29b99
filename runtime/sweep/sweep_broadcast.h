#pragma once

#include <vector>

#include "runtime/sweep/plan.h"

namespace bsp::runtime::sweep {

// What the workers do for one slot in a step.
struct TrialTask {
  // The key of what workers keep for the trial: with a new one, they start afresh. 0 in an empty
  // slot.
  uint64_t attempt = 0;
  uint32_t trial = 0;
  uint64_t step = 0;          // The trial's own.
  bool is_scheduled = false;  // It computes in this step, or writes if it has halted.
  bool is_fresh = false;      // This attempt has made no step yet.
  bool has_halted = false;
};

// A sweep's Broadcast.
class SweepBroadcast final : public detail::Value {
 public:
  // On the master, both pointers point into State.
  struct Slot {
    TrialTask task;
    const detail::Value* broadcast = nullptr;  // Null unless it is scheduled.
    const detail::Value* state = nullptr;      // If a fresh Cache needs it.
  };

  explicit SweepBroadcast(const Plan& plan);
  void save(detail::Writer& out) const override;
  void load(std::string_view bytes) override;

  std::vector<Slot> slots;
  bool accumulates = false;
  bool has_trials_to_start = false;

 private:
  std::vector<ValuePtr> broadcasts_;
  std::vector<ValuePtr> states_;
};

// Writes the size before the bytes, so that other values can follow.
void save_sized(detail::Writer& out, const detail::Value& value);
std::string_view take_sized(detail::Reader& in);

}  // namespace bsp::runtime::sweep
