// Every event, with its fields. docs/formats.md says what they mean.
//
// To add one, define it here and list it in json.cc.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "coordinator/events/failure.h"
#include "coordinator/events/fields.h"

namespace bsp::event {

// These are JSON objects. A number that is not finite is stored as null, and read as NaN.
using Numbers = std::vector<std::pair<std::string, double>>;
using Counts = std::vector<std::pair<std::string, int64_t>>;
using Texts = std::vector<std::pair<std::string, std::string>>;

// The job, as its launcher or steward sees it.

struct Job {
  uint32_t format = 0;
  std::string job, app, run, output;
  uint32_t partitions = 0;
  uint64_t step_limit = 0;
  Texts options;
  std::optional<double> earlier_seconds;
  std::optional<uint64_t> step;
  BSP_EVENT("job", format, job, app, run, output, partitions, step_limit, options, earlier_seconds,
            step)
};
struct Started {
  std::string role;
  ProcessId process;
  std::string address;
  BSP_EVENT("started", role, process, kIfSet, address)
};
struct Lost {
  std::string role;
  ProcessId process;
  std::string cause;
  int signal = 0;
  std::optional<int> status;  // Of its exit. A steward may know neither this nor the signal.
  ErrorKind kind = ErrorKind::kOther;
  BSP_EVENT("lost", role, process, cause, kIfSet, signal, status, kind)
};
struct Command {
  std::string verb, reason;
  BSP_EVENT("command", verb, reason)
};
struct Finished {
  std::string outcome = "failed";
  Status status = Status::kFailed;
  std::string message;
  std::optional<coord::Failure> failure;
  // Only a steward's journal has these.
  std::optional<bool> has_state;
  std::optional<uint64_t> step;
  std::optional<uint32_t> partition;
  std::optional<bool> threw;
  BSP_EVENT("finished", outcome, status, message, failure, has_state, step, partition, threw)
};

// Leaders.

struct Leader {
  int32_t epoch = 0;
  ProcessId process;
  uint64_t step = 0;
  std::string reason;
  BSP_EVENT("leader", epoch, process, step, reason)
};
struct Resigned {
  int32_t epoch = 0;
  std::string cause;
  BSP_EVENT("resigned", epoch, cause)
};
struct Damaged {
  std::string commit;
  BSP_EVENT("damaged", commit)
};
struct Saving {
  uint64_t step = 0;
  BSP_EVENT("saving", step)
};
struct RolledBack {
  uint64_t step = 0, from = 0;
  std::string cause;
  BSP_EVENT("rolled_back", step, from, cause)
};
struct Routed {
  std::string route;
  BSP_EVENT("routed", route)
};

// Workers, as the leader sees them. Sets of partitions are written like "0-3,8".

struct Joined {
  ProcessId process;
  int32_t epoch = 0;
  std::string partitions;
  uint32_t loaded = 0;
  BSP_EVENT("joined", process, epoch, partitions, loaded)
};
struct Dropped {
  ProcessId process;
  uint64_t step = 0;
  std::string owed, cause, partitions;
  bool silent = false;  // It may be frozen or cut off, and come back.
  BSP_EVENT("dropped", process, step, owed, cause, partitions, silent)
};
struct Leased {
  ProcessId process;
  uint64_t step = 0;
  std::string partitions, reason;
  BSP_EVENT("leased", process, step, partitions, reason)
};
struct Moved {
  ProcessId process;
  uint64_t step = 0;
  std::string partitions;
  ProcessId from;
  std::string reason;
  BSP_EVENT("moved", process, step, partitions, from, reason)
};
struct Speculated {
  ProcessId process;
  uint64_t step = 0;
  std::string reason, partitions;
  BSP_EVENT("speculated", process, step, reason, partitions)
};
struct Benched {
  ProcessId process;
  uint64_t step = 0;
  std::string reason;
  BSP_EVENT("benched", process, step, reason)
};
struct Retried {
  ProcessId process;
  uint64_t step = 0;
  uint32_t partition = 0;
  std::string cause;
  BSP_EVENT("retried", process, step, partition, cause)
};
struct Stalled {
  ProcessId process;
  uint64_t step = 0;
  BSP_EVENT("stalled", process, step)
};

// What a commit holds.

struct Committed {
  uint64_t step = 0;
  int32_t epoch = 0;
  Numbers metrics;
  std::string left_out;
  Counts counters;
  // Only for the step that was written, not for those that were skipped.
  std::optional<uint64_t> bytes;
  std::optional<double> seconds;
  BSP_EVENT("committed", step, epoch, metrics, kIfSet, left_out, counters, bytes, seconds)
};
struct Message {
  uint64_t number = 0, step = 0;
  std::optional<uint32_t> partition;
  std::string text;
  BSP_EVENT("message", number, step, partition, text)
};
struct Trial {
  std::string trial;
  uint32_t of = 0;
  uint64_t step = 0;
  std::string state;
  Texts options;
  uint64_t steps = 0;
  std::optional<double> score;
  std::string cause;
  std::optional<coord::Failure> failure;  // If its code has crashed workers.
  BSP_EVENT("trial", trial, of, step, state, options, steps, kIfSet, score, cause, failure)
};
struct Ranking {
  std::string metric, best;
  BSP_EVENT("ranking", metric, best)
};
struct Result {
  uint64_t step = 0;
  Numbers metrics;
  BSP_EVENT("result", step, metrics)
};

// The job at one moment.

// Seconds on a worker's clock.
struct TimeSpent {
  double wait = 0, transfer = 0, load = 0, compute = 0;
  double silent = 0;  // No field: a view takes it out of the others.
  double busy() const { return load + compute + transfer; }
  double total() const { return busy() + wait + silent; }
  BSP_FIELDS(wait, transfer, load, compute)
};
struct WorkerSample {
  ProcessId process;
  uint32_t threads = 0, partitions = 0, loaded = 0;
  std::string owes, activity;
  bool benched = false;
  uint64_t memory_bytes = 0, peak_memory_bytes = 0, spilled_bytes = 0;
  double heartbeat_age_seconds = 0, median_partition_seconds = 0;
  TimeSpent seconds;
  bool is_silent() const { return heartbeat_age_seconds > 1.25; }
  BSP_FIELDS(process, threads, partitions, loaded, owes, activity, benched, memory_bytes,
             peak_memory_bytes, spilled_bytes, heartbeat_age_seconds, median_partition_seconds,
             seconds)
};
struct SlowPartition {
  uint32_t partition = 0;
  double seconds = 0;
  uint64_t timings = 0;
  std::string description;
  ProcessId process;
  BSP_FIELDS(partition, seconds, timings, description, kIfSet, process)
};
struct JobSeconds {
  double load = 0, steps = 0, update = 0, commit = 0;
  BSP_FIELDS(load, steps, update, commit)
};
struct Sample {
  int32_t epoch = 0;
  ProcessId process;
  std::string phase = "starting";
  uint64_t step = 0, committed_step = 0, step_limit = 0;
  uint32_t partitions = 0, answered = 0;
  JobSeconds seconds;
  uint32_t failovers = 0, workers_lost = 0;
  uint64_t spilled_bytes = 0, peak_memory_bytes = 0;
  double interval_seconds = 0;
  std::string waiting_for;
  double waiting_seconds = 0;
  std::vector<WorkerSample> workers;
  std::optional<uint32_t> waiting_partition;
  ProcessId waiting;
  std::optional<double> median_partition_seconds;
  std::vector<SlowPartition> slowest;
  std::vector<double> partition_seconds;
  double committing_seconds = 0;
  BSP_EVENT("sample", epoch, process, phase, step, committed_step, step_limit, partitions, answered,
            seconds, failovers, workers_lost, spilled_bytes, peak_memory_bytes, interval_seconds,
            waiting_for, waiting_seconds, workers, kIfSet, waiting_partition, waiting,
            median_partition_seconds, slowest, partition_seconds, committing_seconds)
};
// A sample that is not stored.
struct Progress : Sample {
  static constexpr std::string_view kName = "progress";
};

// What a process tells only its launcher or steward. These are not stored.

struct Following {
  int32_t epoch = 0;
  ProcessId process;
  BSP_EVENT("following", epoch, process)
};
// The process has seen that the job has an outcome.
struct Over {
  BSP_EVENT("over")
};
struct Exiting {
  std::string cause;
  Status status = Status::kFailed;
  ErrorKind kind = ErrorKind::kOther;
  BSP_EVENT("exiting", cause, status, kIfSet, kind)
};
// For `bsp-run check`: the checksum of a partition's answer, or without a partition that of State.
struct Audit {
  uint64_t step = 0, checksum = 0;
  std::optional<uint32_t> partition;
  BSP_EVENT("audit", step, checksum, partition)
};
struct Spans {
  std::string role;
  ProcessId process;
  std::vector<double> numbers;
  BSP_EVENT("spans", role, process, numbers)
};

// A steward's journal.

struct Waiting {
  std::string cause;
  BSP_EVENT("waiting", cause)
};
struct Wanting {
  std::string file;
  BSP_EVENT("wanting", file)
};
struct Planning {
  BSP_EVENT("planning")
};
struct Admitted {
  std::string run;
  std::optional<bool> resumes;
  BSP_EVENT("admitted", run, resumes)
};
struct Answer {
  std::string order;
  Status status = Status::kFailed;
  std::string message;
  BSP_EVENT("answer", order, status, message)
};

// Pools.

struct Queued {
  std::string cause;
  BSP_EVENT("queued", cause)
};
struct Reservation {
  std::string action, agent;
  uint64_t reservation = 0;
  std::string reason;
  int pid = 0;
  // Only an agent's log has these.
  std::optional<std::string> job, user;
  std::optional<int64_t> priority, slots;
  BSP_EVENT("reservation", action, agent, reservation, kIfSet, reason, job, user, priority, slots,
            pid)
};
struct Registered {
  std::string pool, agent, address;
  int64_t pid = 0, cores = 0;
  uint64_t memory_bytes = 0, slots = 0;
  std::string policy, labels;
  BSP_EVENT("registered", pool, agent, address, pid, cores, memory_bytes, slots, policy, labels)
};
struct Leaving {
  BSP_EVENT("leaving")
};

// Readers make these up.

// How many lines of each event a reader has left out of a long log.
struct Skimmed {
  Counts counts;
  BSP_EVENT("skimmed", counts)
};
// An event of a later release.
struct Unknown {
  BSP_EVENT("unknown")
};

}  // namespace bsp::event

namespace bsp::coord {

// Any of the above, with its time. It is immutable, and cheap to copy.
class Event {
 public:
  template <class Type, const std::string_view& kName = Type::kName>
  Event(Type fields, double time = 0)  // NOLINT(google-explicit-constructor)
      : name_(kName), time_(time), fields_(std::make_shared<Type>(std::move(fields))) {}

  // None for a line that is no event, or is damaged.
  static std::optional<Event> parse(std::string_view line);
  // One line of JSON, with its line end.
  std::string to_line(double time) const;

  std::string_view name() const { return name_; }
  // In Unix seconds. It is 0 until the event has been through a log.
  double time() const { return time_; }

  template <class... Types>
  bool is() const {
    return ((name_ == Types::kName) || ...);
  }
  // Null for an event of another type.
  template <class Type>
  const Type* as() const {
    return is<Type>() ? static_cast<const Type*>(fields_.get()) : nullptr;
  }
  // Also for a Progress.
  const event::Sample* as_sample() const {
    return is<event::Progress>() ? as<event::Progress>() : as<event::Sample>();
  }
  // These members, for any type that has them.
  std::optional<uint64_t> step() const;
  event::ProcessId process() const;

  // False for what is only of use at that moment.
  bool is_stored() const {
    using namespace event;
    return !is<Progress, Following, Over, Exiting, Audit, Spans>();
  }

 private:
  std::string_view name_;
  double time_;
  std::shared_ptr<void> fields_;
};

class EventSink {
 public:
  // From any thread.
  virtual void emit(const Event& event) = 0;
  // Blocks until what was emitted is in the stored log, or cannot be put there.
  virtual void flush() {}

 protected:
  ~EventSink() = default;
};

}  // namespace bsp::coord
