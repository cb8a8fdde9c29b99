#include "coordinator/protocol/status_event.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "coordinator/protocol/partition_set.h"

namespace bsp::coord {
namespace {

using proto::JobStatus;

constexpr std::array kActivities{"wait", "transfer", "load", "compute"};
constexpr std::array kPhases{"loading", "stepping", "writing", "finishing"};
constexpr std::array kWaits{"partition", "worker", "transfer", "commit", "master"};

// To ten nanoseconds, which keeps the text short.
template <class Number>
double seconds(Number microseconds) {
  return std::round(static_cast<double>(microseconds) * 100) / 1e8;
}

PartitionSet owed_by(const JobStatus::Worker& worker) {
  PartitionSet owed;
  owed.read_from(worker.owes(), UINT32_MAX);
  return owed;
}

Event row_of(const JobStatus::Worker& worker) {
  const proto::Counters& counters = worker.counters();
  Event::Numbers spent;
  for (int i = 0; i < std::min<int>(counters.spent_us_size(), kActivities.size()); ++i)
    spent.emplace_back(kActivities.at(i), seconds(counters.spent_us(i)));
  Event row("");
  row.with("pid", worker.member().pid())
      .with("host", worker.member().host())
      .with("threads", worker.threads())
      .with("partitions", worker.leased())
      .with("loaded", worker.loaded())
      .with("owes", owed_by(worker).to_string())
      .with("activity", std::string(kActivities.at(counters.activity())))
      .with("benched", worker.is_benched())
      .with("memory_bytes",
            counters.rss_bytes() > 0 ? counters.rss_bytes() : worker.peak_rss_bytes())
      .with("peak_memory_bytes", std::max(worker.peak_rss_bytes(), counters.rss_bytes()))
      .with("spilled_bytes", worker.spilled_bytes())
      .with("heartbeat_age_seconds", seconds(worker.heartbeat_age_us()))
      .with("median_partition_seconds", seconds(worker.median_partition_us()))
      .with("seconds", std::move(spent));
  return row;
}

void add_culprit(Event& event, const JobStatus::Worker& worker, uint32_t partition) {
  event.with("waiting_partition", partition)
      .with("waiting_pid", worker.member().pid())
      .with("waiting_host", worker.member().host());
}

// Of the workers that owe an answer, the likeliest culprit: one that has missed heartbeats, or else
// the first, since a backup holds more than it was leased at the start.
void add_awaited_partition(Event& event, const JobStatus& status) {
  constexpr int64_t kMissedHeartbeatsUs = 1'000'000;
  const auto culprit =
      std::ranges::max_element(status.workers(), {}, [](const JobStatus::Worker& worker) {
        return std::tuple(worker.owes_size() > 0, worker.heartbeat_age_us() > kMissedHeartbeatsUs,
                          -int64_t{worker.leased()});
      });
  if (culprit == status.workers().end() || culprit->owes_size() == 0) return;
  // A worker answers for many partitions at once, so it owes some that it has long computed.
  const PartitionSet owed = owed_by(*culprit);
  const auto& running = culprit->counters().running();
  const auto at = std::ranges::find_if(running, [&](uint32_t each) { return owed.contains(each); });
  add_culprit(event, *culprit, at == running.end() ? culprit->owes(0) : *at);
}

// With none that has joined, any that is listed is held up by a call of an earlier epoch.
void add_awaited_worker(Event& event, const JobStatus& status) {
  if (status.workers().empty() || status.workers(0).counters().running().empty()) return;
  add_culprit(event, status.workers(0), status.workers(0).counters().running(0));
}

void add_partitions(Event& event, const JobStatus& status) {
  if (status.slowest().empty()) return;
  Event::Rows slowest;
  for (const JobStatus::Partition& slow : status.slowest()) {
    Event& row = slowest.emplace_back("");
    row.with("partition", slow.number())
        .with("seconds", seconds(slow.mean_us()))
        .with("timings", slow.timings())
        .with("description", slow.description());
    const auto by =
        std::ranges::find(status.workers(), slow.session(), &JobStatus::Worker::session);
    if (by != status.workers().end())
      row.with("pid", by->member().pid()).with("host", by->member().host());
  }
  event.with("median_partition_seconds", seconds(status.median_partition_us()))
      .with("slowest", std::move(slowest));
  std::vector<double> each;
  for (const float mean : status.partition_us()) each.push_back(seconds(mean));
  if (!each.empty()) event.with("partition_seconds", std::move(each));
}

}  // namespace

Event status_event(std::string_view name, const JobStatus& status) {
  const proto::JobStatistics& statistics = status.statistics();
  Event event(name);
  event.with("epoch", status.epoch())
      .with("pid", status.leader().pid())
      .with("host", status.leader().host())
      .with("phase", std::string(kPhases.at(status.phase())))
      .with("step", status.step())
      .with("committed_step", status.committed_step())
      .with("step_limit", status.step_limit())
      .with("partitions", status.partitions())
      .with("answered", status.answered())
      .with("seconds", Event::Numbers{{"load", seconds(statistics.load_us())},
                                      {"steps", seconds(statistics.steps_us())},
                                      {"update", seconds(statistics.update_us())},
                                      {"commit", seconds(statistics.commit_us())}})
      .with("failovers", statistics.failovers())
      .with("workers_lost", statistics.workers_lost())
      .with("spilled_bytes", statistics.spilled_bytes())
      .with("peak_memory_bytes", statistics.master_rss_bytes())
      .with("interval_seconds", seconds(status.interval_us()))
      .with("waiting_for", std::string(kWaits.at(status.wait())))
      .with("waiting_seconds", seconds(status.waited_us()));
  if (status.wait() == JobStatus::PARTITIONS) add_awaited_partition(event, status);
  if (status.wait() == JobStatus::WORKERS) add_awaited_worker(event, status);
  Event::Rows workers;
  for (const JobStatus::Worker& worker : status.workers()) workers.push_back(row_of(worker));
  event.with("workers", std::move(workers));
  add_partitions(event, status);
  return event;
}

}  // namespace bsp::coord
