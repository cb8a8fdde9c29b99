#include "coordinator/protocol/leader/partition_failures.h"

namespace bsp::coord {
namespace {

constexpr uint32_t kMaxThrows = 3;
constexpr uint32_t kMaxIsolatedDeaths = 3;

}  // namespace

void PartitionFailures::clear() {
  seen_dying_.clear();
  suspects_.clear();
  first_death_.reset();
  deaths_.clear();
  throws_.clear();
}

std::optional<uint32_t> PartitionFailures::first_suspect(const PartitionSet& among) const {
  if (!has_suspects()) return std::nullopt;
  const PartitionSet found = among & suspects_;
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::optional<Failure> PartitionFailures::threw(uint32_t partition, const Failure& failure) {
  Attempts& attempts = throws_[partition];
  if (attempts.count++ == 0) attempts.first = failure;
  if (attempts.count < kMaxThrows) return std::nullopt;
  return attempts.first;
}

std::optional<Failure> PartitionFailures::died(const PartitionSet& owed, bool was_isolated,
                                               const Failure& failure) {
  if (owed.empty()) return std::nullopt;
  if (!first_death_) first_death_ = failure;
  suspects_.add(owed & seen_dying_);
  seen_dying_.add(owed);
  if (!was_isolated) return std::nullopt;
  Attempts& attempts = deaths_[{owed.front(), failure.crashed_in}];
  if (attempts.count++ == 0) attempts.first = failure;
  if (attempts.count < kMaxIsolatedDeaths) return std::nullopt;
  return first_death_->crashed_in == failure.crashed_in ? *first_death_ : attempts.first;
}

}  // namespace bsp::coord
