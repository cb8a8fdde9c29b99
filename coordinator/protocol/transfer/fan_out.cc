#include "coordinator/protocol/transfer/fan_out.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "coordinator/protocol/transfer/slicing.h"

namespace bsp::coord {
namespace {

using proto::Message;

// In a round that takes longer, the leader's sends hardly count, or a group has not been reached.
constexpr Duration kQuickRound = 50ms;
constexpr Duration kLongestDirect = 64 * kQuickRound;
constexpr Duration kRoundTrip = 5ms;

}  // namespace

void FanOut::open(const proto::Round& round, const io::Payload& broadcast) {
  round_ = round;
  broadcast_ = broadcast.size() < kMinSlicedBytes ? broadcast : nullptr;
  if (std::exchange(unconfirmed_, 0) == 0) return;
  for (auto& [id, member] : members_) member.is_unconfirmed = false;
}

bool FanOut::enlist(WorkerId id, const proto::Address& address, const PartitionSet& partitions) {
  if (!broadcast_ || actions_.now() < direct_until_) return false;
  Member& member = members_[id];
  if (!member.delivery.has_address()) *member.delivery.mutable_address() = address;
  member.delivery.set_session(id);
  member.delivery.clear_partitions();
  partitions.write_to(member.delivery.mutable_partitions());
  member.is_unconfirmed = true;
  ++unconfirmed_;
  return true;
}

void FanOut::send() {
  if (unconfirmed_ == 0) return;
  const int group_size = static_cast<int>(std::ceil(std::sqrt(unconfirmed_)));
  out_.Clear();
  out_.set_kind(Message::FORWARD);
  *out_.mutable_round() = round_;
  size_t left = unconfirmed_;
  for (const auto& [id, member] : members_) {
    if (!member.is_unconfirmed) continue;
    *out_.add_deliveries() = member.delivery;
    if (--left > 0 && out_.deliveries_size() < group_size) continue;
    actions_.send(out_.deliveries(0).session(), out_, broadcast_);
    out_.clear_deliveries();
  }
  actions_.wake_by(confirm_at_ = actions_.now() + kQuickRound);
}

void FanOut::remove(WorkerId id) {
  forget(id);
  members_.erase(id);
}

bool FanOut::forget(WorkerId id) {
  if (unconfirmed_ == 0) return false;
  const auto member = members_.find(id);
  if (member == members_.end() || !std::exchange(member->second.is_unconfirmed, false))
    return false;
  if (--unconfirmed_ == 0 && actions_.now() < confirm_at_) direct_for_ = {};
  return true;
}

void FanOut::confirm(WorkerId id) {
  if (!forget(id)) return;
  out_.Clear();
  out_.set_kind(Message::OPEN);
  *out_.mutable_round() = round_;
  *out_.mutable_partitions() = members_.at(id).delivery.partitions();
  actions_.send(id, out_, broadcast_);
}

void FanOut::confirm_all() {
  for (const auto& [id, member] : members_) confirm(id);
}

std::optional<Time> FanOut::unsettled_until() const {
  if (unconfirmed_ > 0) return confirm_at_;
  return actions_.now() < settled_at_ ? std::optional(settled_at_) : std::nullopt;
}

// One slow round may be chance. After more, the tree rests for longer and longer.
void FanOut::on_wake() {
  if (unconfirmed_ == 0) return;
  const Time now = actions_.now();
  if (now < confirm_at_) return actions_.wake_by(confirm_at_);
  settled_at_ = now + kRoundTrip;
  direct_until_ = now + direct_for_;
  direct_for_ = std::clamp(2 * direct_for_, kQuickRound, kLongestDirect);
  confirm_all();
}

}  // namespace bsp::coord
