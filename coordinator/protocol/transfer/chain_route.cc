#include "coordinator/protocol/transfer/chain_route.h"

#include <algorithm>

#include "io/base/error.h"

namespace bsp::coord {

using proto::Message;

void ChainRoute::reset(const io::Payload& broadcast) {
  broadcast_ = broadcast.size() >= kMinSlicedBytes ? broadcast : nullptr;
  chain_.clear();
}

bool ChainRoute::deliver(WorkerId to, Message& open) {
  if (!broadcast_ || !peers_.can_carry_bulk() || peers_.remote_address(to) == nullptr) return false;
  chain_.push_back(to);
  open.mutable_open()->set_is_relayed(true);
  context_.actions.send(to, open, nullptr);
  return true;
}

void ChainRoute::start() {
  if (chain_.empty()) return;
  // So that the chain enters each host once.
  std::ranges::stable_sort(
      chain_, {}, [this](WorkerId id) -> const std::string& { return peers_.at(id).host; });
  Message message;
  proto::Relay& relay = compose(message, context_.round, &Message::mutable_relay);
  relay.set_transfer(peers_.next_transfer());
  relay.set_total(broadcast_.size());
  for (size_t i = chain_.size() - 1; i > 0; --i) *relay.add_rest() = *peers_.at(chain_[i]).address;
  const uint64_t piece_bytes = peers_.slice_bytes(broadcast_.size(), chain_.size());
  peers_.outbound().start(context_.actions.now(), broadcast_.size());
  for (uint64_t offset = 0; offset < broadcast_.size(); offset += piece_bytes) {
    relay.set_offset(offset);
    context_.actions.send(chain_.front(), message, broadcast_.part(offset, piece_bytes));
    relay.clear_rest();
  }
}

void ChainRoute::on_message(WorkerId from, const Message& message, const io::Payload&) {
  if (!message.has_received()) return;
  peers_.outbound().stop(context_.actions.now());
  peers_.log_use("chain");
  std::erase(chain_, from);
}

// The chain may have been cut, so it starts again for all that still wait.
PartitionSet ChainRoute::on_lost(WorkerId id) {
  std::erase(chain_, id);
  start();
  return {};
}

void ChainMember::await_broadcast() {
  is_waiting_ = true;
  stall_timer_.restart();
}

io::Payload ChainMember::take_broadcast() {
  if (!is_waiting_ || !bytes_ || bytes_->size() < total_ || !same_round(round_, context_.round))
    return nullptr;
  is_waiting_ = false;
  Message message;
  compose(message, round_, &Message::mutable_received);
  context_.actions.send(message, nullptr);
  return {*bytes_, bytes_};
}

void ChainMember::on_relay(const Message& message, std::string_view piece) {
  const proto::Relay& relay = message.relay();
  if (relay.transfer() > transfer_ && relay.offset() == 0) {
    transfer_ = relay.transfer();
    round_ = message.round();
    total_ = relay.total();
    next_ = relay.rest().empty() ? std::nullopt : std::optional(*relay.rest().rbegin());
    if (bytes_.use_count() != 1) bytes_ = std::make_shared<std::string>();
    bytes_->clear();
    // What is passed on points into it, so it must never move.
    bytes_->reserve(total_);
  }
  if (relay.transfer() != transfer_ || !bytes_ || relay.offset() != bytes_->size()) return;
  BSP_CHECK(relay.offset() + piece.size() <= total_);
  bytes_->append(piece);
  stall_timer_.restart();
  if (!next_) return;
  Message onward = message;
  if (!relay.rest().empty()) onward.mutable_relay()->mutable_rest()->RemoveLast();
  context_.actions.send_to_peer(*next_, onward,
                                io::Payload(*bytes_, bytes_).part(relay.offset(), piece.size()));
}

void ChainMember::on_wake() {
  if (is_waiting_) stall_timer_.check();
}

}  // namespace bsp::coord
