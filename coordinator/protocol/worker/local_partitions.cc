#include "coordinator/protocol/worker/local_partitions.h"

namespace bsp::coord {

void LocalPartitions::set_lease(const proto::Partitions& lease) {
  lease_.read_from(lease.pairs(), context_.shape.partitions);
  has_changed_ = true;
}

void LocalPartitions::adopt_offered_layout() {
  if (!offered_layout_) return;
  context_.app.adopt_layout(*std::exchange(offered_layout_, nullptr));
  has_layout_ = true;
  ready_.clear();
  failed_.clear();
}

// What is loaded goes first, because the rest may yet be given to a worker that is about to join.
void LocalPartitions::choose_among(PartitionSet& wanted) const {
  wanted.remove(busy_);
  if (ready_.contains(wanted)) return;
  PartitionSet best = wanted & ready_;
  if (best.empty()) best = wanted & claimed_;
  if (!best.empty()) wanted = std::move(best);
}

std::optional<uint32_t> LocalPartitions::next_to_load() const {
  if (is_leaving_ || offered_layout_ || ready_.contains(lease_)) return std::nullopt;
  const PartitionSet missing = lease_ - ready_ - busy_ - failed_;
  return missing.empty() ? std::nullopt : std::optional(missing.front());
}

void LocalPartitions::release(Range node, bool was_loading) {
  busy_.remove(node);
  has_changed_ |= was_loading || !lease_.contains(node);
}

void LocalPartitions::on_loaded(Range node, Duration load_time) {
  if (!loaded_.contains(node)) load_time_ = load_time;
  loaded_.add(node);
  ready_.add(node);
}

void LocalPartitions::drop_unleased(const PartitionSet& except) {
  (loaded_ - lease_ - busy_ - except).for_each([this](uint32_t partition) {
    context_.app.drop(partition);
    loaded_.remove(Range::of(partition));
    ready_.remove(Range::of(partition));
  });
}

void LocalPartitions::describe(proto::Holdings& holdings) const {
  lease_.write_to(holdings.mutable_leased());
  loaded_.write_to(holdings.mutable_loaded());
  holdings.set_load_us(load_time_.count());
  holdings.set_leaving(is_leaving_);
}

}  // namespace bsp::coord
