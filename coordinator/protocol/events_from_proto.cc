#include "coordinator/protocol/events_from_proto.h"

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

event::WorkerSample sample_of(const JobStatus::Worker& worker) {
  const proto::Counters& counters = worker.counters();
  const auto spent = [&](proto::Counters::Activity activity) {
    return activity < counters.spent_us_size() ? seconds(counters.spent_us(activity)) : 0;
  };
  return {.process = process_of(worker.member()),
          .threads = worker.threads(),
          .partitions = worker.leased(),
          .loaded = worker.loaded(),
          .owes = owed_by(worker).to_string(),
          .activity = kActivities.at(counters.activity()),
          .benched = worker.is_benched(),
          .memory_bytes = counters.rss_bytes() > 0 ? counters.rss_bytes() : worker.peak_rss_bytes(),
          .peak_memory_bytes = std::max(worker.peak_rss_bytes(), counters.rss_bytes()),
          .spilled_bytes = worker.spilled_bytes(),
          .heartbeat_age_seconds = seconds(worker.heartbeat_age_us()),
          .median_partition_seconds = seconds(worker.median_partition_us()),
          .seconds = {spent(proto::Counters::WAIT), spent(proto::Counters::TRANSFER),
                      spent(proto::Counters::LOAD), spent(proto::Counters::COMPUTE)}};
}

// Of the workers that owe an answer, the likeliest culprit: one that has missed heartbeats, or else
// the first, since a backup holds more than it was leased at the start.
void add_awaited_partition(event::Sample& sample, const JobStatus& status) {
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
  sample.waiting = process_of(culprit->member());
  sample.waiting_partition = at == running.end() ? culprit->owes(0) : *at;
}

// With none that has joined, any that is listed is held up by a call of an earlier epoch.
void add_awaited_worker(event::Sample& sample, const JobStatus& status) {
  if (status.workers().empty() || status.workers(0).counters().running().empty()) return;
  sample.waiting = process_of(status.workers(0).member());
  sample.waiting_partition = status.workers(0).counters().running(0);
}

void add_partitions(event::Sample& sample, const JobStatus& status) {
  if (status.slowest().empty()) return;
  for (const JobStatus::Partition& slow : status.slowest()) {
    const auto by =
        std::ranges::find(status.workers(), slow.session(), &JobStatus::Worker::session);
    sample.slowest.push_back(
        {slow.number(), seconds(slow.mean_us()), slow.timings(), slow.description()});
    if (by != status.workers().end()) sample.slowest.back().process = process_of(by->member());
  }
  sample.median_partition_seconds = seconds(status.median_partition_us());
  for (const float mean : status.partition_us()) sample.partition_seconds.push_back(seconds(mean));
}

template <class Pairs, class Items>
Pairs named_values(const Items& items) {
  Pairs pairs;
  for (const auto& item : items) pairs.emplace_back(item.name(), item.value());
  return pairs;
}

event::Trial trial_of(uint64_t step, const proto::Trial& trial) {
  return {.trial = trial.name(),
          .of = trial.of(),
          .step = step,
          .state = word_for(trial.state()),
          .options = named_values<event::Texts>(trial.options()),
          .steps = trial.steps(),
          .score = trial.has_score() ? std::optional(trial.score()) : std::nullopt,
          .cause = trial.cause(),
          .failure = parse_failure(trial.failure())};
}

}  // namespace

event::ProcessId process_of(const proto::Member& member) { return {member.pid(), member.host()}; }

event::Sample sample_of(const JobStatus& status) {
  const auto& statistics = status.statistics();
  event::Sample sample{
      .epoch = status.epoch(),
      .process = process_of(status.leader()),
      .phase = kPhases.at(status.phase()),
      .step = status.step(),
      .committed_step = status.committed_step(),
      .step_limit = status.step_limit(),
      .partitions = status.partitions(),
      .answered = status.answered(),
      .seconds = {seconds(statistics.load_us()), seconds(statistics.steps_us()),
                  seconds(statistics.update_us()), seconds(statistics.commit_us())},
      .failovers = statistics.failovers(),
      .workers_lost = statistics.workers_lost(),
      .spilled_bytes = statistics.spilled_bytes(),
      .peak_memory_bytes = statistics.master_rss_bytes(),
      .interval_seconds = seconds(status.interval_us()),
      .waiting_for = kWaits.at(status.wait()),
      .waiting_seconds = seconds(status.waited_us())};
  if (status.wait() == JobStatus::PARTITIONS) add_awaited_partition(sample, status);
  if (status.wait() == JobStatus::WORKERS) add_awaited_worker(sample, status);
  for (const JobStatus::Worker& worker : status.workers())
    sample.workers.push_back(sample_of(worker));
  add_partitions(sample, status);
  return sample;
}

event::Message message_of(uint64_t step, const proto::StepNote::Message& message) {
  return {message.number(), step,
          message.has_partition() ? std::optional(message.partition()) : std::nullopt,
          message.text()};
}

std::string word_for(proto::Trial::State state) {
  return std::array{"waiting", "running", "done", "failed", "pruned"}.at(state);
}

std::vector<Event> commit_events(const proto::Progress& progress, std::optional<uint64_t> bytes,
                                 std::optional<double> seconds) {
  std::vector<Event> events;
  const auto add = [&](uint64_t step, const proto::StepNote& note) {
    for (const auto& message : note.messages()) events.emplace_back(message_of(step, message));
    if (note.has_ranking()) {
      events.emplace_back(
          event::Ranking{note.ranking().metric(), note.ranking().maximises() ? "max" : "min"});
    }
    for (const auto& trial : note.trials()) events.emplace_back(trial_of(step, trial));
    PartitionSet left_out;
    left_out.read_from(note.left_out(), UINT32_MAX);
    event::Committed committed{step, progress.epoch(), named_values<event::Numbers>(note.metrics()),
                               left_out.to_string()};
    if (step == progress.step()) {
      committed.counters = named_values<event::Counts>(progress.totals().counters());
      committed.bytes = bytes;
      committed.seconds = seconds;
    }
    events.emplace_back(std::move(committed));
  };
  for (const proto::StepNote& note : progress.notes()) add(note.step(), note);
  if (progress.notes().empty() || progress.notes().rbegin()->step() != progress.step())
    add(progress.step(), {});
  return events;
}

}  // namespace bsp::coord
