#include "coordinator/protocol/leader/partition_failures.h"

namespace bsp::coord {
namespace {

constexpr uint32_t kMostThrows = 3;
constexpr uint32_t kMostCarefulDeaths = 3;

}  // namespace

void PartitionFailures::clear() {
  once_.clear();
  twice_.clear();
  first_death_.reset();
  deaths_.clear();
  throws_.clear();
}

void PartitionFailures::progressed() { deaths_.clear(); }

std::optional<Failure> PartitionFailures::threw(uint32_t partition, const Failure& failure) {
  Attempts& attempts = throws_[partition];
  if (attempts.count++ == 0) attempts.first = failure;
  if (attempts.count < kMostThrows) return std::nullopt;
  return attempts.first;
}

std::optional<Failure> PartitionFailures::died(const PartitionSet& asked, bool carefully,
                                               const Failure& failure) {
  if (asked.empty()) return std::nullopt;
  if (!first_death_) first_death_ = failure;
  twice_.add(asked & once_);
  once_.add(asked);
  if (!carefully) return std::nullopt;
  Attempts& attempts = deaths_[{asked.runs().front().begin, failure.crashed_in}];
  if (attempts.count++ == 0) attempts.first = failure;
  if (attempts.count < kMostCarefulDeaths) return std::nullopt;
  return first_death_->crashed_in == failure.crashed_in ? *first_death_ : attempts.first;
}

}  // namespace bsp::coord
