#include "runtime/sweep/sweep_broadcast.h"

namespace bsp::runtime::sweep {
namespace {

void save_optional(detail::Writer& out, const detail::Value* value) {
  detail::save(out, value != nullptr);
  if (value != nullptr) save_sized(out, *value);
}

const detail::Value* load_optional(detail::Reader& in, detail::Value& into) {
  if (!detail::load_new<bool>(in)) return nullptr;
  into.load(take_sized(in));
  return &into;
}

}  // namespace

void save_sized(detail::Writer& out, const detail::Value& value) {
  detail::save(out, encoded_size(value));
  value.save(out);
}

std::string_view take_sized(detail::Reader& in) { return in.take(detail::load_new<uint64_t>(in)); }

SweepBroadcast::SweepBroadcast(const Plan& plan) : slots(plan.slots()) {
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    broadcasts_.push_back(plan.any_app().make(Kind::kBroadcast));
    states_.push_back(plan.any_app().make(Kind::kState));
  }
}

void SweepBroadcast::save(detail::Writer& out) const {
  detail::save(out, std::tie(accumulates, has_trials_to_start));
  for (const Slot& assigned : slots) {
    detail::save(out, assigned.task);
    save_optional(out, assigned.broadcast);
    save_optional(out, assigned.state);
  }
}

void SweepBroadcast::load(std::string_view bytes) {
  detail::Reader in(bytes);
  detail::load(in, accumulates);
  detail::load(in, has_trials_to_start);
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    detail::load(in, slots[slot].task);
    slots[slot].broadcast = load_optional(in, *broadcasts_[slot]);
    slots[slot].state = load_optional(in, *states_[slot]);
  }
}

}  // namespace bsp::runtime::sweep
