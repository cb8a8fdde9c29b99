#include "coordinator/protocol/leader/placement.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace bsp::coord {

void Placement::add(WorkerId id, uint32_t threads, PartitionSet claimed, PartitionSet loaded) {
  holders_[id] = {
      .threads = std::max(threads, 1U), .claimed = std::move(claimed), .loaded = std::move(loaded)};
  stale_ = unbalanced_ = true;
}

void Placement::remove(WorkerId id) {
  holders_.erase(id);
  stale_ = unbalanced_ = true;
}

void Placement::set_loaded(WorkerId id, const PartitionSet& loaded) {
  Holder& holder = holders_.at(id);
  // What it has outside its lease, it is about to drop.
  holder.loaded = loaded & holder.lease;
  stale_ = true;
}

void Placement::set_mode(WorkerId id, Mode mode) {
  Holder& holder = holders_.at(id);
  if (holder.mode == Mode::kLeaving || holder.mode == mode) return;
  // Whoever stood in keeps the data for a while, in case the worker is still slow.
  if (mode == Mode::kWorking) {
    for (auto& [other_id, other] : holders_) other.spare.add(other.loaded);
  }
  holder.mode = mode;
  stale_ = unbalanced_ = true;
}

void Placement::keep_spare(WorkerId id, const PartitionSet& partitions) {
  Holder& holder = holders_.at(id);
  holder.spare.add(partitions);
  holder.lease.add(partitions);
}

void Placement::drop_spares() {
  for (auto& [id, holder] : holders_) holder.spare.clear();
  stale_ = true;
}

bool Placement::refresh() {
  if (!std::exchange(stale_, false)) return false;
  const std::vector<Holder*> all_owners = owners();
  if (std::exchange(unbalanced_, false)) rebalance(all_owners);
  choose_shares(all_owners);
  choose_leases(all_owners);
  return true;
}

std::vector<Placement::Holder*> Placement::owners() {
  std::vector<Holder*> chosen;
  for (const Mode mode : {Mode::kWorking, Mode::kBenched}) {
    for (auto& [id, holder] : holders_) {
      if (holder.mode == mode) chosen.push_back(&holder);
    }
    if (!chosen.empty()) break;
  }
  return chosen;
}

std::vector<uint32_t> Placement::quotas(const std::vector<Holder*>& owners) const {
  uint64_t threads = 0;
  for (const Holder* owner : owners) threads += owner->threads;
  std::vector<uint32_t> quota;
  // What rounding leaves over goes to the largest remainders, then to those that have the data.
  std::vector<std::tuple<uint64_t, uint32_t, std::ptrdiff_t>> order;
  for (const Holder* owner : owners) {
    const uint64_t exact = uint64_t{partitions_} * owner->threads;
    order.emplace_back(exact % threads, std::max(owner->owned.count(), owner->claimed.count()),
                       -std::ssize(quota));
    quota.push_back(exact / threads);
  }
  std::ranges::sort(order, std::greater());
  const uint32_t left_over = partitions_ - std::accumulate(quota.begin(), quota.end(), 0U);
  for (uint32_t i = 0; i < left_over && i < order.size(); ++i) ++quota[-std::get<2>(order[i])];
  return quota;
}

void Placement::rebalance(const std::vector<Holder*>& owners) {
  std::vector<uint32_t> room = quotas(owners);
  std::vector<PartitionSet> chosen(owners.size());
  PartitionSet open({0, partitions_});
  const auto pick_from = [&](auto candidates_of) {
    for (size_t i = 0; i < owners.size(); ++i) {
      if (room[i] == 0) continue;
      const PartitionSet candidates = candidates_of(*owners[i]) & open;
      for (Range run : candidates.runs()) {
        run.end = std::min(run.end, run.begin + room[i]);
        room[i] -= run.size();
        chosen[i].add(run);
        open.remove(run);
      }
    }
  };
  // In order of how little each choice costs.
  pick_from([](const Holder& holder) { return holder.claimed; });
  pick_from([](const Holder& holder) { return holder.owned & holder.loaded; });
  pick_from([](const Holder& holder) { return holder.loaded; });
  pick_from([](const Holder& holder) { return holder.owned; });
  pick_from([&](const Holder&) { return open; });

  for (auto& [id, holder] : holders_) holder.owned.clear();
  for (size_t i = 0; i < owners.size(); ++i) {
    owners[i]->claimed = owners[i]->claimed & chosen[i];
    owners[i]->owned = std::move(chosen[i]);
  }
}

void Placement::choose_shares(const std::vector<Holder*>& owners) {
  for (auto& [id, holder] : holders_) holder.share.clear();
  if (owners.empty()) return;
  PartitionSet open({0, partitions_});
  const auto give = [&](Holder& holder, const PartitionSet& candidates) {
    const PartitionSet taken = candidates & open;
    holder.share.add(taken);
    open.remove(taken);
  };
  for (Holder* owner : owners) give(*owner, owner->owned & owner->loaded);
  for (Holder* owner : owners) give(*owner, owner->loaded);
  for (auto& [id, holder] : holders_) give(holder, holder.loaded);
  for (Holder* owner : owners) give(*owner, owner->owned);
}

void Placement::choose_leases(const std::vector<Holder*>& owners) {
  for (auto& [id, holder] : holders_) {
    holder.lease = holder.mode == Mode::kBenched ? holder.loaded : holder.spare;
    holder.lease.add(holder.share);
  }
  for (size_t i = 0; i < owners.size(); ++i) {
    for (size_t copy = 0; copy < std::min<size_t>(replicas_, owners.size()); ++copy) {
      owners[(i + copy) % owners.size()]->lease.add(owners[i]->owned);
    }
  }
  for (auto& [id, holder] : holders_) holder.loaded = holder.loaded & holder.lease;
}

}  // namespace bsp::coord
