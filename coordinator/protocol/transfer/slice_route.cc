#include "coordinator/protocol/transfer/slice_route.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "io/base/error.h"

namespace bsp::coord {
namespace {

using proto::Message;

// How far a worker sends ahead of what it has reduced. This keeps all in step, so that no link's
// queue grows and the leader's is busy from the start.
constexpr uint64_t kSlicesAhead = 24;

std::vector<Slice> slices_of(const proto::TransferPlan& plan) {
  std::vector<Slice> slices;
  for (int array = 0; array < plan.array_sizes_size(); ++array) {
    const uint64_t size = plan.array_sizes(array);
    for (uint64_t offset = 0; offset < size; offset += plan.slice_bytes()) {
      slices.push_back(
          {static_cast<uint32_t>(array), offset, std::min(plan.slice_bytes(), size - offset)});
    }
  }
  return slices;
}

}  // namespace

void SliceRoute::prepare(proto::Round& round) {
  round.set_keeps_arrays(context_.shape.combines_in(round.phase()) &&
                         context_.spec.parameters().min_ratio() == 1 && peers_.can_carry_bulk());
}

void SliceRoute::reset(const io::Payload&) {
  nodes_.clear();
  array_sizes_.clear();
  lacks_arrays_ = false;
  transfer_ = 0;
}

void SliceRoute::on_accepted(WorkerId from, Range node, const proto::Result& result, int index) {
  if (!context_.round.keeps_arrays()) return;
  nodes_.push_back({node, from, result.number(), !result.is_accumulated() || index == 0});
  if (!nodes_.back().has_arrays) return;
  lacks_arrays_ |= result.omits_arrays();
  const int count = result.array_sizes_size() / (result.is_accumulated() ? 1 : result.sizes_size());
  array_sizes_.resize(count);
  for (int i = 0; i < count; ++i)
    array_sizes_[i] = std::max(array_sizes_[i], result.array_sizes(index * count + i));
}

void SliceRoute::on_all_answered() {
  if (!lacks_arrays_ || transfer_ != 0) return;
  std::ranges::sort(nodes_, {}, [](const Node& node) { return node.range.begin; });
  proto::TransferPlan plan;
  std::map<WorkerId, uint32_t> ranks;
  for (const Node& node : nodes_) {
    if (!node.has_arrays) continue;
    const auto [rank, is_new] = ranks.emplace(node.holder, ranks.size());
    if (is_new) *plan.add_workers() = peers_.at(node.holder).address.value();
    plan.add_nodes(node.range.begin);
    plan.add_nodes(node.range.end);
    plan.add_holders(rank->second);
    plan.add_results(node.result);
  }
  const uint64_t total = std::reduce(array_sizes_.begin(), array_sizes_.end());
  plan.mutable_array_sizes()->Add(array_sizes_.begin(), array_sizes_.end());
  plan.set_slice_bytes(peers_.slice_bytes(total, ranks.size()));
  peers_.inbound().start(context_.actions.now(), total);
  if (std::string bytes = plan.SerializeAsString(); bytes != *plan_) {
    plan_ = io::Payload::of(std::move(bytes));
    slices_ = slices_of(plan);
    have_plan_.clear();
  }
  arrays_ = context_.app.make_arrays(array_sizes_);
  slices_left_ = slices_.size();
  Message message;
  proto::Transfer& transfer = compose(message, context_.round, &Message::mutable_transfer);
  transfer.set_transfer(transfer_ = peers_.next_transfer());
  for (const auto& [id, rank] : ranks) {
    transfer.set_rank(rank);
    context_.actions.send(id, message, have_plan_.insert(id).second ? plan_ : nullptr);
  }
}

void SliceRoute::on_message(WorkerId, const Message& message, const io::Payload& payload) {
  if (!message.has_reduced() || message.reduced().transfer() != transfer_) return;
  const uint32_t index = message.reduced().index();
  BSP_CHECK(slices_left_ > 0 && index < slices_.size() && payload.size() == slices_[index].size);
  const Slice& slice = slices_[index];
  std::memcpy(arrays_[slice.array] + slice.offset, (*payload).data(), payload.size());
  if (--slices_left_ > 0) return;
  peers_.reset_backoff();
  peers_.inbound().stop(context_.actions.now());
  peers_.log_use("slices");
}

PartitionSet SliceRoute::on_lost(WorkerId id) {
  PartitionSet lost;
  std::erase_if(nodes_, [&](const Node& node) {
    if (node.holder == id) lost.add(node.range);
    return node.holder == id;
  });
  if (!lost.empty()) transfer_ = 0;
  return lost;
}

void SliceMember::abandon() {
  transfer_ = 0;
  own_arrays_.clear();
}

void SliceMember::on_transfer(const Message& message, std::string_view plan) {
  if (!plan.empty()) {
    BSP_CHECK(plan_.ParseFromArray(plan.data(), static_cast<int>(plan.size())));
    slices_ = slices_of(plan_);
  }
  if (!same_round(message.round(), context_.round)) return;
  abandon();
  // Peers have moved on to a later transfer already, whose TRANSFER is on the way.
  if (message.transfer().transfer() < received_transfer_) return;
  transfer_ = message.transfer().transfer();
  if (std::exchange(received_transfer_, transfer_) != transfer_) received_.clear();
  next_to_reduce_ = rank_ = message.transfer().rank();
  next_to_send_ = 0;
  for (int node = 0; node < plan_.holders_size(); ++node) {
    if (plan_.holders(node) == rank_)
      own_arrays_[node] = kept_arrays_(node_at(node), plan_.results(node));
  }
  stall_timer_.restart();
  advance();
}

void SliceMember::on_slice(const proto::SliceId& id, std::string_view bytes) {
  if (id.transfer() < received_transfer_) return;
  if (std::exchange(received_transfer_, id.transfer()) != id.transfer()) {
    received_.clear();
    transfer_ = 0;
  }
  received_[id.index()][id.node()] = bytes;
  stall_timer_.restart();
  if (transfer_ != 0) advance();
}

void SliceMember::on_wake() {
  if (is_reducing()) stall_timer_.check(transfer_);
}

void SliceMember::advance() {
  const size_t workers = plan_.workers_size();
  for (;;) {
    const size_t limit =
        std::min(slices_.size(), next_to_reduce_ - rank_ + std::max(2 * workers, kSlicesAhead));
    while (next_to_send_ < (is_reducing() ? limit : slices_.size())) send_slice(next_to_send_++);
    const auto next = received_.find(next_to_reduce_);
    if (next == received_.end() || std::ssize(next->second) < plan_.holders_size()) return;
    reduce_slice(next_to_reduce_, next->second);
    received_.erase(next);
    next_to_reduce_ += workers;
  }
}

void SliceMember::send_slice(size_t index) {
  const Slice& slice = slices_[index];
  const auto reducer = static_cast<uint32_t>(index % plan_.workers_size());
  for (const auto& [node, arrays] : own_arrays_) {
    const io::Payload bytes = arrays[slice.array].part(slice.offset, slice.size);
    if (reducer == rank_) {
      received_[index][node] = *bytes;
      continue;
    }
    compose_slice(&Message::mutable_slice, index).set_node(node);
    context_.actions.send_to_peer(plan_.workers(static_cast<int>(reducer)), out_, bytes);
  }
}

void SliceMember::reduce_slice(size_t index, const BytesByNode& inputs) {
  parts_.clear();
  for (const auto& [node, bytes] : inputs)
    parts_.push_back({node_at(static_cast<int>(node)), bytes});
  std::string& total = reducer_.total(parts_, [&](std::string& into, std::string_view next) {
    context_.app.reduce(slices_[index].array, into, next);
  });
  compose_slice(&Message::mutable_reduced, index);
  context_.actions.send(out_, io::Payload::of(std::move(total)));
}

proto::SliceId& SliceMember::compose_slice(proto::SliceId* (Message::*kind)(), size_t index) {
  proto::SliceId& id = compose(out_, context_.round, kind);
  id.set_transfer(transfer_);
  id.set_index(index);
  return id;
}

}  // namespace bsp::coord
