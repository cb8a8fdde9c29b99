#include "coordinator/protocol/leader/worker_timings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bsp::coord {
namespace {

constexpr size_t kSlowestListed = 5;
constexpr size_t kMaxPartitionsListed = 256;
constexpr uint32_t kTimingsKept = 256;

// The lower one, so that of two partitions the slow one stands out.
double median_of(std::vector<double>& values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

void WorkerTimings::Timings::add(int64_t microseconds) {
  sum_us += microseconds;
  ++count;
  for (int64_t& longest : longest_us) {
    if (microseconds > longest) std::swap(microseconds, longest);
  }
}

double WorkerTimings::Timings::mean_us() const {
  if (count == 0) return 0;
  const uint64_t left_out = std::min<uint64_t>(longest_us.size(), count / 2);
  const int64_t rest = sum_us - std::reduce(longest_us.begin(), longest_us.begin() + left_out);
  return static_cast<double>(rest) / static_cast<double>(count - left_out);
}

void WorkerTimings::add(WorkerId from, const proto::Usage& usage) {
  const proto::Counters& counters = usage.counters();
  proto::JobStatus::Worker& worker = workers_[from];
  *worker.mutable_counters()->mutable_spent_us() = counters.spent_us();
  worker.set_peak_rss_bytes(usage.rss_bytes());
  worker.set_spilled_bytes(worker.spilled_bytes() + usage.spilled_bytes());
  for (int i = 0; i < std::min(counters.timed_size(), counters.timed_us_size()); ++i) {
    Timings& timings = timings_[counters.timed(i) % timings_.size()];
    // The worker that had it before was the slow one.
    if (from != timings.worker && static_cast<double>(2 * counters.timed_us(i)) < timings.mean_us())
      timings = {};
    // Old timings fade, so that a change shows late in a long job too.
    if (timings.count > 2 * kTimingsKept)
      timings = {.sum_us = std::llround(timings.mean_us() * kTimingsKept),
                 .count = kTimingsKept + timings.longest_us.size()};
    timings.add(counters.timed_us(i));
    timings.worker = from;
  }
}

void WorkerTimings::describe(proto::JobStatus& status) const {
  std::vector<uint32_t> timed;
  std::vector<double> all;
  std::map<WorkerId, std::vector<double>> by_worker;
  for (uint32_t partition = 0; partition < timings_.size(); ++partition) {
    const Timings& timings = timings_[partition];
    if (timings_.size() <= kMaxPartitionsListed)
      status.add_partition_us(static_cast<float>(timings.mean_us()));
    if (timings.count == 0) continue;
    timed.push_back(partition);
    all.push_back(timings.mean_us());
    by_worker[timings.worker].push_back(timings.mean_us());
  }
  status.set_median_partition_us(median_of(all));
  for (proto::JobStatus::Worker& worker : *status.mutable_workers()) {
    if (const auto found = workers_.find(WorkerId(worker.session())); found != workers_.end())
      worker.MergeFrom(found->second);
    worker.set_median_partition_us(median_of(by_worker[WorkerId(worker.session())]));
  }

  const auto end = timed.begin() + std::min<std::ptrdiff_t>(kSlowestListed, std::ssize(timed));
  std::ranges::partial_sort(timed, end, std::greater(),
                            [this](uint32_t partition) { return timings_[partition].mean_us(); });
  for (const uint32_t partition : std::ranges::subrange(timed.begin(), end)) {
    proto::JobStatus::Partition& slow = *status.add_slowest();
    slow.set_number(partition);
    slow.set_mean_us(timings_[partition].mean_us());
    slow.set_timings(timings_[partition].count);
    slow.set_session(timings_[partition].worker.value());
  }
}

}  // namespace bsp::coord
