#include "runtime/sweep/sweep_shard.h"

#include <algorithm>
#include <array>

namespace bsp::runtime::sweep {
namespace {

// Before each section of a letter: its attempt and its size. Sections start aligned as it does.
using SectionHead = std::array<uint64_t, 2>;

size_t padding_after(size_t size) { return -size % sizeof(SectionHead); }

bool is_running(uint64_t attempt, const SweepBroadcast& sweep_broadcast) {
  return std::ranges::any_of(
      sweep_broadcast.slots,
      [attempt](const SweepBroadcast::Slot& assigned) { return assigned.task.attempt == attempt; });
}

}  // namespace

ValuesByAttempt::ValuesByAttempt(const Plan& plan, Kind kind) : plan_(plan), kind_(kind) {}

void ValuesByAttempt::save(detail::Writer& out) const {
  for (const auto& [attempt, value] : values_) {
    detail::save(out, attempt);
    save_sized(out, *value);
  }
  detail::save<uint64_t>(out, 0);
}

void ValuesByAttempt::load(std::string_view bytes) {
  values_.clear();
  detail::Reader in(bytes);
  while (const auto attempt = detail::load_new<uint64_t>(in)) at(attempt).load(take_sized(in));
}

const detail::Value* ValuesByAttempt::find(uint64_t attempt) const {
  const auto held = values_.find(attempt);
  return held == values_.end() ? nullptr : held->second.get();
}

detail::Value& ValuesByAttempt::at(uint64_t attempt) {
  ValuePtr& value = values_[attempt];
  if (!value) value = plan_.any_app().make(kind_);
  return *value;
}

bool ValuesByAttempt::holds_more_than(const SweepBroadcast& sweep_broadcast) const {
  return std::ranges::any_of(
      values_, [&](const auto& held) { return !is_running(held.first, sweep_broadcast); });
}

void ValuesByAttempt::keep_only(const SweepBroadcast& sweep_broadcast) {
  std::erase_if(values_,
                [&](const auto& held) { return !is_running(held.first, sweep_broadcast); });
}

TrialRunner& ValuesByAttempt::runner() {
  if (!runner_) runner_ = std::make_unique<TrialRunner>(plan_);
  return *runner_;
}

SweepShard::SweepShard(detail::ShardAccess& access, const SweepBroadcast& sweep_broadcast)
    : access_(access),
      sweep_broadcast_(sweep_broadcast),
      shards_(static_cast<ValuesByAttempt&>(access.shard())) {
  shards_.keep_only(sweep_broadcast);
  if (static_cast<const ValuesByAttempt&>(access.base()).holds_more_than(sweep_broadcast))
    static_cast<ValuesByAttempt&>(access.edit_base()).keep_only(sweep_broadcast);
  for (size_t letter = 0; letter < access.letters(); ++letter) {
    const std::string_view bytes = access.letter(letter).bytes;
    for (detail::Reader in(bytes); !in.is_done();) {
      const auto [attempt, size] = detail::load_new<SectionHead>(in);
      const size_t offset = in.take(size + padding_after(size)).data() - bytes.data();
      sections_by_attempt_[attempt].push_back({letter, offset, size});
    }
  }
}

SweepShard::TrialShard::TrialShard(SweepShard& shared, size_t slot,
                                   std::function<const detail::Value&()> input,
                                   bool& has_dropped_input)
    : shared_(shared),
      task_(shared.sweep_broadcast_.slots[slot].task),
      sections_(shared.sections_by_attempt_[task_.attempt]),
      input_(std::move(input)),
      has_dropped_input_(has_dropped_input) {}

const detail::Value& SweepShard::TrialShard::input() {
  has_dropped_input_ = false;
  return input_();
}

const detail::Value& SweepShard::TrialShard::base() {
  const detail::Value* own =
      static_cast<const ValuesByAttempt&>(shared_.access_.base()).find(task_.attempt);
  // The app may keep the reference, and then edit the Base.
  return own != nullptr ? *own : edit_base();
}

detail::Value& SweepShard::TrialShard::edit_base() {
  return static_cast<ValuesByAttempt&>(shared_.access_.edit_base()).at(task_.attempt);
}

Letter SweepShard::TrialShard::letter(size_t index) {
  const Section& section = sections_.at(index);
  const Letter whole = shared_.access_.letter(section.letter);
  return {whole.from, whole.bytes.substr(section.offset, section.size)};
}

std::string& SweepShard::TrialShard::letter_to(uint32_t partition) {
  if (task_.has_halted) throw std::logic_error("write() cannot send");
  const auto [draft, is_new] = drafts_.try_emplace(partition);
  if (is_new) shared_.access_.letter_to(partition);  // Which refuses one that does not exist.
  return draft->second;
}

bool SweepShard::TrialShard::end() {
  std::erase_if(drafts_, [](const auto& draft) { return draft.second.empty(); });
  for (const auto& [to, bytes] : drafts_) {
    const SectionHead head{task_.attempt, bytes.size()};
    shared_.access_.letter_to(to)
        .append(reinterpret_cast<const char*>(head.data()), sizeof head)
        .append(bytes)
        .append(padding_after(bytes.size()), '\0');
  }
  return !has_voted_ || !drafts_.empty();
}

}  // namespace bsp::runtime::sweep
