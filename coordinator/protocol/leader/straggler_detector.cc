#include "coordinator/protocol/leader/straggler_detector.h"

#include <algorithm>

namespace bsp::coord {
namespace {

constexpr Duration kSchedulingNoise = 25ms;
constexpr uint32_t kStrikesToBench = 2;
constexpr uint32_t kMaxTimeoutFactor = 1 << 12;
constexpr uint32_t kMostDoublings = 12;
constexpr Duration kFirstRest = 1s;
constexpr uint64_t kFirstRestSteps = 64;

}  // namespace

void StragglerDetector::open_round() {
  ++round_;
  judged_ = finished_ = 0;
  pace_ = {};
  pace_announced_ = false;
}

void StragglerDetector::started(WorkerId id, Time now, uint32_t waves,
                                std::optional<Duration> backup_cost) {
  Record& record = records_[id];
  if (record.round == round_) --judged_;
  record.round = backup_cost ? round_ : 0;
  record.backed_up = false;
  if (!backup_cost) return;
  ++judged_;
  record.started = now;
  record.waves = waves;
  record.backup_cost = *backup_cost;
}

void StragglerDetector::finished(WorkerId id, Time now) {
  Record& record = records_.at(id);
  if (record.round != round_) return;
  record.round = 0;
  const Duration elapsed = now - record.started;
  if (!pace_is_known()) pace_ = std::max(pace_, elapsed / record.waves);
  ++finished_;
  if (record.backed_up) {
    record.timeout_factor = std::min(2 * record.timeout_factor, kMaxTimeoutFactor);
    record.debt = {};
  } else if (elapsed > allowance(record)) {
    record.debt += elapsed - allowance(record);
  } else {
    record.debt /= 2;
    record.strikes = 0;
  }
}

bool StragglerDetector::beaten(WorkerId id, Time now, uint64_t step) {
  Record& record = records_.at(id);
  if (record.round != round_) return false;
  record.round = 0;
  record.debt += std::max(Duration(), now - record.started - allowance(record));
  record.timeout_factor = 1;
  if (++record.strikes < kStrikesToBench) return false;
  const uint32_t factor = 1U << std::min(record.benchings++, kMostDoublings);
  resting_.push_back({id, now + kFirstRest * factor, step + kFirstRestSteps * factor});
  return true;
}

bool StragglerDetector::take_pace_known() {
  if (pace_announced_ || !pace_is_known()) return false;
  pace_announced_ = true;
  return true;
}

std::optional<Time> StragglerDetector::late_at(WorkerId id) const {
  const auto found = records_.find(id);
  if (found == records_.end() || !pace_is_known()) return std::nullopt;
  const Record& record = found->second;
  if (record.round != round_ || record.backed_up) return std::nullopt;
  const Duration price = (kSchedulingNoise + record.backup_cost) * record.timeout_factor;
  return record.started + allowance(record) * record.timeout_factor +
         std::max(Duration(), price - record.debt);
}

std::vector<WorkerId> StragglerDetector::take_rested(Time now, uint64_t step) {
  std::vector<WorkerId> rested;
  std::erase_if(resting_, [&](const Rest& rest) {
    const bool over = now >= rest.until && step >= rest.until_step;
    if (over && records_.contains(rest.id)) rested.push_back(rest.id);
    return over;
  });
  return rested;
}

}  // namespace bsp::coord
