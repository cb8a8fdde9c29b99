#include "coordinator/protocol/transfer/worker_bulk_transfer.h"

#include <algorithm>

#include "io/base/error.h"

namespace bsp::coord {
namespace {

using proto::Message;

// How far a worker sends ahead of what it has reduced. This keeps all in step, so that no link's
// queue grows and the leader's is busy from the start.
constexpr uint64_t kSlicesAhead = 24;

}  // namespace

void WorkerBulkTransfer::open(const proto::Round& round, bool awaits_broadcast) {
  round_ = round;
  awaits_broadcast_ = awaits_broadcast;
  transfer_ = 0;
  own_nodes_.clear();
  if (awaits_broadcast) heard();
}

io::Payload WorkerBulkTransfer::take_broadcast() {
  if (!awaits_broadcast_ || !relay_.bytes || relay_.bytes->size() < relay_.total ||
      !same_round(relay_.round, round_)) {
    return nullptr;
  }
  awaits_broadcast_ = false;
  compose(Message::RECEIVED, round_, relay_.id);
  actions_.send(out_, nullptr);
  return {*relay_.bytes, relay_.bytes};
}

void WorkerBulkTransfer::on_relay(const Message& message, std::string_view bytes) {
  const proto::Piece& piece = message.piece();
  if (piece.transfer() > relay_.id && piece.offset() == 0) {
    if (relay_.bytes.use_count() != 1) relay_.bytes = std::make_shared<std::string>();
    relay_ = {piece.transfer(), message.round(), std::move(relay_.bytes), piece.total(),
              std::nullopt};
    if (!piece.route().empty()) relay_.next = *piece.route().rbegin();
    relay_.bytes->clear();
    // What is passed on points into it, so it must never move.
    relay_.bytes->reserve(piece.total());
  }
  if (piece.transfer() != relay_.id || !relay_.bytes || piece.offset() != relay_.bytes->size())
    return;
  BSP_CHECK(piece.offset() + bytes.size() <= relay_.total);
  relay_.bytes->append(bytes);
  heard();
  if (!relay_.next) return;
  out_ = message;
  if (!piece.route().empty()) out_.mutable_piece()->mutable_route()->RemoveLast();
  actions_.send_to_peer(
      *relay_.next, out_,
      io::Payload(*relay_.bytes, relay_.bytes).part(piece.offset(), bytes.size()));
}

void WorkerBulkTransfer::on_transfer(const Message& message, std::string_view plan) {
  const proto::Piece& piece = message.piece();
  if (!plan.empty()) {
    BSP_CHECK(plan_.ParseFromArray(plan.data(), static_cast<int>(plan.size())));
    slices_ = slices_of(plan_);
  }
  if (!same_round(message.round(), round_)) return;
  // Peers have moved on to a later transfer already, and its order is on the way.
  transfer_ = piece.transfer() >= gathering_for_ ? piece.transfer() : 0;
  if (transfer_ == 0) return;
  if (std::exchange(gathering_for_, transfer_) != transfer_) gatherings_.clear();
  next_own_ = place_ = piece.index();
  next_to_send_ = 0;
  own_nodes_.clear();
  for (int node = 0; node < plan_.holders_size(); ++node) {
    if (plan_.holders(node) == place_)
      own_nodes_[node] = outbox_.kept_arrays(node_at(node), plan_.results(node));
  }
  heard();
  advance();
}

void WorkerBulkTransfer::on_slice(const proto::Piece& piece, std::string_view bytes) {
  if (piece.transfer() < gathering_for_) return;
  if (std::exchange(gathering_for_, piece.transfer()) != piece.transfer()) {
    gatherings_.clear();
    transfer_ = 0;
  }
  gatherings_[piece.index()].by_node[piece.node()] = bytes;
  heard();
  if (transfer_ != 0) advance();
}

void WorkerBulkTransfer::advance() {
  const size_t workers = plan_.workers_size();
  for (;;) {
    const size_t limit =
        std::min(slices_.size(), next_own_ - place_ + std::max(2 * workers, kSlicesAhead));
    while (next_to_send_ < (is_reducing() ? limit : slices_.size())) send_slice(next_to_send_++);
    const auto next = gatherings_.find(next_own_);
    if (next == gatherings_.end() || std::ssize(next->second.by_node) < plan_.holders_size())
      return;
    reduce_slice(next_own_, next->second);
    gatherings_.erase(next);
    next_own_ += workers;
  }
}

void WorkerBulkTransfer::send_slice(size_t index) {
  const Slice& slice = slices_[index];
  const auto reducer = static_cast<uint32_t>(index % plan_.workers_size());
  for (const auto& [node, arrays] : own_nodes_) {
    const io::Payload bytes = arrays[slice.array].part(slice.offset, slice.size);
    if (reducer == place_) {
      gatherings_[index].by_node[node] = *bytes;
      continue;
    }
    proto::Piece& piece = compose(Message::SLICE, round_, transfer_);
    piece.set_index(index);
    piece.set_node(node);
    actions_.send_to_peer(plan_.workers(static_cast<int>(reducer)), out_, bytes);
  }
}

void WorkerBulkTransfer::reduce_slice(size_t index, const Gathering& gathering) {
  parts_.clear();
  for (const auto& [node, bytes] : gathering.by_node) parts_.push_back({node_at(node), bytes});
  std::string& total = reducer_.total(parts_, [&](std::string& into, std::string_view next) {
    job_.reduce(slices_[index].array, into, next);
  });
  compose(Message::REDUCED, round_, transfer_).set_index(index);
  actions_.send(out_, io::Payload::of(std::move(total)));
}

void WorkerBulkTransfer::heard() {
  last_heard_ = actions_.now();
  actions_.wake_by(last_heard_ + stall_limit_);
}

void WorkerBulkTransfer::on_wake() {
  if (!awaits_broadcast_ && !is_reducing()) return;
  if (actions_.now() < last_heard_ + stall_limit_)
    return actions_.wake_by(last_heard_ + stall_limit_);
  compose(Message::STALLED, round_, awaits_broadcast_ ? 0 : transfer_);
  actions_.send(out_, nullptr);
  heard();
}

proto::Piece& WorkerBulkTransfer::compose(Message::Kind kind, const proto::Round& round,
                                          uint64_t transfer) {
  out_.Clear();
  out_.set_kind(kind);
  *out_.mutable_round() = round;
  out_.mutable_piece()->set_transfer(transfer);
  return *out_.mutable_piece();
}

}  // namespace bsp::coord
