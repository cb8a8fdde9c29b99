#include "runtime/sweep/sweep_state.h"

#include <algorithm>

namespace bsp::runtime::sweep {

SweepState::SweepState(const Plan& plan)
    : records(plan.trials().size()), slots(plan.slots()), app_(plan.any_app()) {}

bool SweepState::all_failed() const {
  return std::ranges::none_of(records, [](const TrialRecord& record) {
    return record.is_open() || record.trial.state() == proto::Trial::DONE;
  });
}

void SweepState::save(detail::Writer& out) const {
  detail::save(out, std::tie(records, attempts));
  detail::save<uint64_t>(out, slots.size());
  for (const TrialSlot& slot : slots) {
    detail::save(out, slot.stored);
    if (!slot.is_empty()) save_sized(out, *slot.state);
  }
}

void SweepState::load(std::string_view bytes) {
  detail::Reader in(bytes);
  auto fields = std::tie(records, attempts);
  detail::load(in, fields);
  for (TrialSlot& slot : slots) slot = {};
  const auto stored = detail::load_new<uint64_t>(in);
  for (size_t number = 0; number < stored; ++number) {
    TrialSlot slot{detail::load_new<TrialSlot::Stored>(in)};
    if (slot.is_empty()) continue;
    slot.state = app_.make(Kind::kState);
    slot.state->load(take_sized(in));
    if (number < slots.size()) {
      slots[number] = std::move(slot);
    } else {
      records[slot.stored.task.trial] = {};  // The job has been resumed with fewer slots.
    }
  }
  // A sweep that has failed starts over when it is resumed.
  if (all_failed()) std::ranges::fill(records, TrialRecord());
  // The views of a resumed job have not seen the earlier events.
  for (uint32_t trial = 0; trial < records.size(); ++trial) {
    if (records[trial].trial.state() != proto::Trial::WAITING) changed.insert(trial);
  }
}

}  // namespace bsp::runtime::sweep
