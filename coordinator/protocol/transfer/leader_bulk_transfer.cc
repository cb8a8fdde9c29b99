#include "coordinator/protocol/transfer/leader_bulk_transfer.h"

#include <algorithm>
#include <cstring>

#include "io/base/error.h"

namespace bsp::coord {
namespace {

using proto::Message;

constexpr uint32_t kMostDoublings = 10;

}  // namespace

void LeaderBulkTransfer::add(WorkerId id, const proto::Join& join) {
  Peer& peer = peers_[id];
  peer.host = join.member().host();
  if (join.has_address()) peer.address = join.address();
  remote_ += peer.host != own_host_ ? 1 : 0;
  unreachable_ += peer.address ? 0 : 1;
}

PartitionSet LeaderBulkTransfer::remove(WorkerId id) {
  const Peer peer = std::move(peers_.extract(id).mapped());
  remote_ -= peer.host != own_host_ ? 1 : 0;
  unreachable_ -= peer.address ? 0 : 1;
  std::erase(chain_, id);
  PartitionSet lost;
  std::erase_if(nodes_, [&](const Node& node) {
    if (node.holder == id) lost.add(node.range);
    return node.holder == id;
  });
  if (!lost.empty()) transfer_ = 0;
  return lost;
}

void LeaderBulkTransfer::suspend(Duration least) {
  suspended_until_ = actions_.now() + least * (1U << std::min(suspensions_++, kMostDoublings));
}

bool LeaderBulkTransfer::is_available() const {
  return remote_ >= 2 && unreachable_ == 0 && !is_suspended();
}

const proto::Address* LeaderBulkTransfer::remote_address(WorkerId id) const {
  const Peer& peer = peers_.at(id);
  return peer.address && peer.host != own_host_ ? &*peer.address : nullptr;
}

void LeaderBulkTransfer::open(const proto::Round& round) {
  round_ = round;
  chain_.clear();
  nodes_.clear();
  array_sizes_.clear();
  has_heads_ = false;
  transfer_ = 0;
}

bool LeaderBulkTransfer::enlist(WorkerId id, const io::Payload& broadcast) {
  if (broadcast.size() < kMinSlicedBytes || !is_available() || remote_address(id) == nullptr)
    return false;
  chain_.push_back(id);
  return true;
}

void LeaderBulkTransfer::relay(const io::Payload& broadcast) {
  if (chain_.empty()) return;
  // So that the chain enters each host once.
  std::ranges::stable_sort(
      chain_, {}, [this](WorkerId id) -> const std::string& { return peers_.at(id).host; });
  proto::Piece& piece = *compose(Message::RELAY).mutable_piece();
  piece.set_transfer(next_id());
  piece.set_total(broadcast.size());
  for (size_t i = chain_.size() - 1; i > 0; --i) *piece.add_route() = *peers_.at(chain_[i]).address;
  const uint64_t step = slice_size(broadcast.size(), chain_.size());
  relay_.start(actions_.now(), broadcast.size());
  for (uint64_t offset = 0; offset < broadcast.size(); offset += step) {
    piece.set_offset(offset);
    actions_.send(chain_.front(), out_, broadcast.part(offset, step));
    piece.clear_route();
  }
}

void LeaderBulkTransfer::on_received(WorkerId id) {
  relay_.stop(actions_.now());
  routes_.note(Route::kChain);
  std::erase(chain_, id);
}

void LeaderBulkTransfer::on_accepted(WorkerId id, Range node, const proto::Result& result,
                                     int index) {
  if (!round_.holds()) return;
  nodes_.push_back({node, id, result.number(), !result.is_pooled() || index == 0});
  if (!nodes_.back().has_arrays) return;
  has_heads_ |= result.has_heads();
  const size_t count = result.array_sizes_size() / (result.is_pooled() ? 1 : result.sizes_size());
  const size_t first = index * count;
  array_sizes_.resize(count);
  for (size_t i = 0; i < count; ++i)
    array_sizes_[i] = std::max(array_sizes_[i], result.array_sizes(static_cast<int>(first + i)));
}

void LeaderBulkTransfer::transfer() {
  if (!has_heads_ || transfer_ != 0) return;
  std::ranges::sort(nodes_, {}, [](const Node& node) { return node.range.begin; });
  proto::TransferPlan plan;
  std::map<WorkerId, uint32_t> places;
  for (const Node& node : nodes_) {
    if (!node.has_arrays) continue;
    const auto [place, is_new] = places.emplace(node.holder, places.size());
    if (is_new) *plan.add_workers() = peers_.at(node.holder).address.value();
    plan.add_nodes(node.range.begin);
    plan.add_nodes(node.range.end);
    plan.add_holders(place->second);
    plan.add_results(node.result);
  }
  uint64_t total = 0;
  for (const uint64_t size : array_sizes_) {
    plan.add_array_sizes(size);
    total += size;
  }
  plan.set_slice_bytes(slice_size(total, places.size()));
  gathering_.start(actions_.now(), total);
  // The plan grows with the cluster, and seldom changes: it is sent only when it has.
  if (std::string bytes = plan.SerializeAsString(); bytes != *plan_) {
    plan_ = io::Payload::of(std::move(bytes));
    slices_ = slices_of(plan);
    for (auto& [id, peer] : peers_) peer.has_plan = false;
  }
  arrays_ = job_.make_arrays(array_sizes_);
  slices_left_ = slices_.size();
  proto::Piece& piece = *compose(Message::TRANSFER).mutable_piece();
  piece.set_transfer(transfer_ = next_id());
  for (const auto& [id, place] : places) {
    piece.set_index(place);
    actions_.send(id, out_, std::exchange(peers_.at(id).has_plan, true) ? nullptr : plan_);
  }
}

void LeaderBulkTransfer::on_reduced(const proto::Piece& piece, std::string_view bytes) {
  if (piece.transfer() != transfer_) return;
  BSP_CHECK(slices_left_ > 0 && piece.index() < slices_.size() &&
            bytes.size() == slices_[piece.index()].size);
  const Slice& slice = slices_[piece.index()];
  std::memcpy(arrays_[slice.array] + slice.offset, bytes.data(), bytes.size());
  if (--slices_left_ > 0) return;
  suspensions_ = 0;
  gathering_.stop(actions_.now());
  routes_.note(Route::kSlices);
}

Message& LeaderBulkTransfer::compose(Message::Kind kind) {
  out_.Clear();
  out_.set_kind(kind);
  *out_.mutable_round() = round_;
  return out_;
}

}  // namespace bsp::coord
