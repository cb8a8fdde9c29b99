#include "runtime/sweep/sweep_partial.h"

#include "coordinator/protocol/combine_tree.h"
#include "runtime/sweep/sweep_broadcast.h"

namespace bsp::runtime::sweep {

void Envelope::set_error(std::optional<TrialError> error) {
  if (error && (!head.error || error->partition < head.error->partition))
    head.error = std::move(error);
}

void Envelope::add(const Envelope& next) {
  head.is_active |= next.head.is_active;
  set_error(next.head.error);
  head.parts.insert(head.parts.end(), next.head.parts.begin(), next.head.parts.end());
  telemetry.add(next.telemetry);
}

std::string_view Envelope::open(detail::Reader& in) {
  detail::load(in, head);
  telemetry.load(in);
  return take_sized(in);
}

SweepPartial::SweepPartial(const Plan& plan) : slots(plan.slots()), plan_(plan) {
  for (TrialPartial& answer : slots) answer.partial = plan.any_app().make(Kind::kPartial);
}

void SweepPartial::save(detail::Writer& out) const {
  for (const TrialPartial& answer : slots) {
    detail::save(out, answer.envelope.head);
    answer.envelope.telemetry.save(out);
    save_sized(out, *answer.partial);
  }
}

void SweepPartial::load(std::string_view bytes) {
  detail::Reader in(bytes);
  for (TrialPartial& answer : slots) answer.partial->load(answer.envelope.open(in));
}

void SweepPartial::clear() {
  for (TrialPartial& answer : slots) {
    answer.envelope.head = {};
    answer.envelope.telemetry.clear();
    plan_.any_app().clear(*answer.partial);
  }
}

template <class Combine>
void SweepPartial::merge(Envelope& into, const Envelope& next, const Combine& combine) const {
  into.add(next);
  if (into.head.error || !into.head.computed) return;
  const Trial& trial = plan_.trials()[*into.head.computed];
  into.set_error(catch_trial_error(trial.name, [&] { combine(*trial.app); }));
}

void SweepPartial::combine(const SweepPartial& next) {
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    merge(slots[slot].envelope, next.slots[slot].envelope, [&](const detail::App& app) {
      app.combine(*slots[slot].partial, *next.slots[slot].partial);
    });
  }
}

void SweepPartial::combine_encoded(std::string_view next, SweepPartial& scratch) {
  detail::Reader in(next);
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    TrialPartial& spare = scratch.slots[slot];
    const std::string_view bytes = spare.envelope.open(in);
    merge(slots[slot].envelope, spare.envelope, [&](const detail::App& app) {
      app.combine_encoded(*slots[slot].partial, bytes, *spare.partial);
    });
  }
}

void SweepPartial::load_head(std::string_view encoded, std::vector<std::string_view>& arrays) {
  detail::Reader in(encoded);
  for (TrialPartial& answer : slots)
    plan_.any_app().load_head(*answer.partial, answer.envelope.open(in), arrays);
}

std::vector<std::string_view> SweepPartial::arrays() const {
  std::vector<std::string_view> all;
  for (const TrialPartial& answer : slots)
    std::ranges::copy(plan_.any_app().arrays(*answer.partial), std::back_inserter(all));
  return all;
}

std::vector<char*> SweepPartial::resize_arrays(const std::vector<uint64_t>& bytes) {
  std::vector<char*> all;
  for (TrialPartial& answer : slots) {
    const std::vector<uint64_t> rest(bytes.begin() + std::ssize(all), bytes.end());
    std::ranges::copy(plan_.any_app().resize_arrays(*answer.partial, rest),
                      std::back_inserter(all));
  }
  return all;
}

void SweepPartial::swap_arrays(SweepPartial& other) {
  for (size_t slot = 0; slot < slots.size(); ++slot)
    plan_.any_app().swap_arrays(*slots[slot].partial, *other.slots[slot].partial);
}

void SweepPartial::gather(detail::ResultSource& results) {
  clear();
  Envelope next;
  for (uint32_t partition = 0; partition < results.partitions(); ++partition) {
    detail::Reader in(results.read(partition).value());
    for (TrialPartial& answer : slots) {
      next.open(in);
      answer.envelope.add(next);
    }
  }
}

std::optional<std::string_view> SlotResults::read(uint32_t partition) {
  detail::Reader in(all_.read(partition).value());
  for (size_t slot = 0; slot < slot_; ++slot) skipped_.open(in);
  return skipped_.open(in);
}

ValuePtr SlotResults::total_of(coord::Range node, const detail::App& app) {
  if (node.size() == 1) {
    ValuePtr partial = app.make(Kind::kPartial);
    partial->load(read(node.begin).value());
    return partial;
  }
  ValuePtr total = total_of({node.begin, coord::tree_middle(node)}, app);
  app.combine(*total, *total_of({coord::tree_middle(node), node.end}, app));
  return total;
}

}  // namespace bsp::runtime::sweep
