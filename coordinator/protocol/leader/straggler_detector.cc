#include "coordinator/protocol/leader/straggler_detector.h"

#include <algorithm>

namespace bsp::coord {
namespace {

constexpr Duration kSchedulingNoise = 25ms;
constexpr uint32_t kDefeatsToBench = 2;
constexpr uint32_t kMaxTimeoutFactor = 1 << 12;
constexpr uint32_t kMaxDoublings = 12;
constexpr Duration kFirstBenchTime = 1s;
constexpr uint64_t kFirstBenchSteps = 64;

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
    record.lateness = {};
  } else if (elapsed > expected_at_most(record)) {
    record.lateness += elapsed - expected_at_most(record);
  } else {
    record.lateness /= 2;
    record.defeats = 0;
  }
}

bool StragglerDetector::beaten(WorkerId id, Time now, Step step) {
  Record& record = records_.at(id);
  if (record.round != round_) return false;
  record.round = 0;
  record.lateness += std::max(Duration(), now - record.started - expected_at_most(record));
  record.timeout_factor = 1;
  if (++record.defeats < kDefeatsToBench) return false;
  const uint32_t factor = 1U << std::min(record.benchings++, kMaxDoublings);
  benched_.push_back({id, now + kFirstBenchTime * factor, step + kFirstBenchSteps * factor});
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
  const Duration threshold = (kSchedulingNoise + record.backup_cost) * record.timeout_factor;
  return record.started + expected_at_most(record) * record.timeout_factor +
         std::max(Duration(), threshold - record.lateness);
}

std::vector<WorkerId> StragglerDetector::take_due_for_retry(Time now, Step step) {
  std::vector<WorkerId> due;
  std::erase_if(benched_, [&](const Benched& benched) {
    const bool over = now >= benched.until && step >= benched.until_step;
    if (over && records_.contains(benched.id)) due.push_back(benched.id);
    return over;
  });
  return due;
}

}  // namespace bsp::coord
