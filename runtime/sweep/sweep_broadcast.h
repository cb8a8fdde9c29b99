#pragma once

#include <vector>

#include "runtime/sweep/plan.h"

namespace bsp::runtime::sweep {

// What the workers do for one slot in a step.
struct Task {
  // Names what workers keep for the trial: under a new one they start afresh. 0 in an empty slot.
  uint64_t attempt = 0;
  uint32_t trial = 0;
  uint64_t step = 0;          // The trial's own.
  bool is_scheduled = false;  // It computes, or once it has halted writes. Otherwise it waits.
  bool is_fresh = false;      // No step has been made under this attempt.
  bool has_halted = false;
};

// A sweep's Broadcast.
class SweepBroadcast final : public detail::Value {
 public:
  // On the master, the two point into State.
  struct Assignment {
    Task task;
    const detail::Value* broadcast = nullptr;  // Unless it waits.
    const detail::Value* state = nullptr;      // If a fresh Cache needs it.
  };

  explicit SweepBroadcast(const Plan& plan);
  void save(detail::Writer& out) const override;
  void load(std::string_view bytes) override;

  std::vector<Assignment> slots;
  bool accumulates = false;
  bool has_trials_to_start = false;

 private:
  std::vector<ValuePtr> broadcasts_;
  std::vector<ValuePtr> states_;
};

// One value among others: its size, and then its bytes.
void save_sized(detail::Writer& out, const detail::Value& value);
std::string_view take_sized(detail::Reader& in);

}  // namespace bsp::runtime::sweep
