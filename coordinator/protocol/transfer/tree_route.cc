#include "coordinator/protocol/transfer/tree_route.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace bsp::coord {
namespace {

using proto::Message;

// In a round that takes longer, the leader's sends hardly count, or a group has not been reached.
constexpr Duration kQuickRound = 50ms;
constexpr Duration kLongestPause = 64 * kQuickRound;
constexpr Duration kRoundTrip = 5ms;

}  // namespace

void TreeRoute::reset(const io::Payload& broadcast) {
  const bool is_useful = peers_.remote_count() >= context_.spec.settings().fan_out_from() &&
                         broadcast.size() < kMinSlicedBytes;
  broadcast_ = is_useful ? broadcast : nullptr;
  if (std::exchange(awaited_, 0) == 0) return;
  for (auto& [id, member] : members_) member.is_awaited = false;
}

bool TreeRoute::deliver(WorkerId to, Message& open) {
  if (!broadcast_ || context_.actions.now() < paused_until_) return false;
  const proto::Address* address = peers_.remote_address(to);
  if (address == nullptr) return false;
  Member& member = members_[to];
  if (!member.share.has_address()) *member.share.mutable_address() = *address;
  member.share.set_session(to.value());
  *member.share.mutable_partitions() = open.open().partitions();
  member.is_awaited = true;
  ++awaited_;
  return true;
}

void TreeRoute::start() {
  if (awaited_ == 0) return;
  const int group_size = static_cast<int>(std::ceil(std::sqrt(awaited_)));
  proto::Forward& group = compose(out_, context_.round, &Message::mutable_forward);
  size_t left = awaited_;
  for (const auto& [id, member] : members_) {
    if (!member.is_awaited) continue;
    *group.add_workers() = member.share;
    if (--left > 0 && group.workers_size() < group_size) continue;
    context_.actions.send(WorkerId(group.workers(0).session()), out_, broadcast_);
    group.clear_workers();
  }
  context_.actions.wake_by(deadline_ = context_.actions.now() + kQuickRound);
}

void TreeRoute::on_message(WorkerId from, const Message& message, const io::Payload& payload) {
  if (message.has_result()) stop_awaiting(from);
  if (!message.has_bundle()) return;
  uint64_t offset = 0;
  for (const Message& each : message.bundle().results()) {
    const auto& sizes = each.result().sizes();
    const io::Payload bytes = payload.part(offset, std::reduce(sizes.begin(), sizes.end()));
    offset += bytes.size();
    const WorkerId member(each.result().session());
    if (stop_awaiting(member)) receive_(member, each, bytes);
  }
  peers_.log_use("tree");
}

// One slow round may be chance. After more, this route pauses for longer and longer.
void TreeRoute::on_wake() {
  if (awaited_ == 0) return;
  const Time now = context_.actions.now();
  if (now < deadline_) return context_.actions.wake_by(deadline_);
  direct_answers_due_ = now + kRoundTrip;
  paused_until_ = now + next_pause_;
  next_pause_ = std::clamp(2 * next_pause_, kQuickRound, kLongestPause);
  for (const auto& [id, member] : members_) open_directly(id);
}

// A group may have been cut off.
PartitionSet TreeRoute::on_lost(WorkerId id) {
  stop_awaiting(id);
  members_.erase(id);
  for (const auto& [other, member] : members_) open_directly(other);
  return {};
}

std::optional<Time> TreeRoute::delays_answers_until() const {
  if (awaited_ > 0) return deadline_;
  if (context_.actions.now() < direct_answers_due_) return direct_answers_due_;
  return std::nullopt;
}

bool TreeRoute::stop_awaiting(WorkerId id) {
  if (awaited_ == 0) return false;
  const auto member = members_.find(id);
  if (member == members_.end() || !std::exchange(member->second.is_awaited, false)) return false;
  if (--awaited_ == 0 && context_.actions.now() < deadline_) next_pause_ = {};
  return true;
}

void TreeRoute::open_directly(WorkerId id) {
  if (!stop_awaiting(id)) return;
  *compose(out_, context_.round, &Message::mutable_open).mutable_partitions() =
      members_.at(id).share.partitions();
  context_.actions.send(id, out_, broadcast_);
}

Message TreeMember::forward(const Message& message, std::string_view broadcast) {
  const auto& group = message.forward().workers();
  compose(bundle_, message.round(), &Message::mutable_bundle);
  bundle_bytes_.start();
  awaited_ = group.size();
  const io::Payload shared = io::Payload::of(std::string(broadcast));
  Message open;
  proto::Request& request = compose(open, message.round(), &Message::mutable_open);
  *request.mutable_head() = group[0].address();
  // The head's own comes last, so that the others do not wait for its answer.
  for (int i = group.size() - 1; i >= 0; --i) {
    request.set_session(group[i].session());
    *request.mutable_partitions() = group[i].partitions();
    if (i > 0) actions_.send_to_peer(group[i].address(), open, shared);
  }
  return open;
}

void TreeMember::on_member_result(const Message& message, std::string_view bytes) {
  if (awaited_ == 0 || !same_round(message.round(), bundle_.round())) return;
  if (!message.result().nodes().empty()) {
    *bundle_.mutable_bundle()->add_results() = message;
    bundle_bytes_.current().append(bytes);
  }
  if (--awaited_ == 0) actions_.send(bundle_, bundle_bytes_.payload());
}

void TreeMember::on_open(const proto::Request& open) {
  owes_result_ = open.has_head();
  if (owes_result_) open_ = open;
}

void TreeMember::decline(const proto::Round& round, const proto::Request& open) {
  Message empty;
  compose(empty, round, &Message::mutable_result).set_session(open.session());
  actions_.send_to_peer(open.head(), empty, nullptr);
}

void TreeMember::send_result(Message& message, const io::Payload& bytes, bool is_last) {
  if (!owes_result_ || !is_last || bytes.size() >= io::kMinSharedBytes) {
    answer_directly(message.round());
    return actions_.send(message, bytes);
  }
  owes_result_ = false;
  message.mutable_result()->set_session(open_.session());
  given_ = message;
  given_.clear_usage();  // It must not count twice.
  given_bytes_ = bytes;
  actions_.send_to_peer(open_.head(), message, bytes);
}

void TreeMember::answer_directly(const proto::Round& round) {
  if (std::exchange(owes_result_, false)) decline(round, open_);
  if (const auto bytes = std::exchange(given_bytes_, std::nullopt)) actions_.send(given_, *bytes);
}

void TreeMember::abandon() {
  owes_result_ = false;
  given_bytes_.reset();
}

}  // namespace bsp::coord
