// A job as its events show it. The terminal, `status`, the dashboard and Prometheus all read this.
//
// It is pure: lines go in, and it has no clock. It holds the present and the totals, in memory that
// does not grow with the job's length. The events are listed in docs/formats.md.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/watch/trials.h"

namespace bsp::watch {

struct Process {
  int pid = 0;  // 0: none.
  std::string host;
  bool operator==(const Process&) const = default;
  // Containers often share a pid, and a launcher names no host for its own children.
  bool is(const Process& other) const {
    return pid == other.pid && (host == other.host || host.empty() || other.host.empty());
  }
};

// Seconds on a worker's clock.
struct TimeSpent {
  double load = 0;
  double compute = 0;
  double transfer = 0;
  double wait = 0;
  double silent = 0;  // It was frozen or cut off, whatever it has booked that time as.
  double busy() const { return load + compute + transfer; }
  double total() const { return busy() + wait + silent; }
};

struct WorkerView {
  Process process;
  uint32_t threads = 0;
  uint32_t partitions = 0;
  uint32_t loaded = 0;
  std::string owes;      // Partitions that the step still needs of it.
  std::string activity;  // A member of TimeSpent.
  bool is_benched = false;
  uint64_t memory_bytes = 0;
  uint64_t peak_memory_bytes = 0;
  uint64_t spilled_bytes = 0;
  double heartbeat_age_seconds = 0;
  double median_partition_seconds = 0;
  TimeSpent seconds;
  TimeSpent recent;  // The same, fading over a few samples.
  bool is_silent() const { return heartbeat_age_seconds > 1.25; }
};

struct SlowPartition {
  uint32_t partition = 0;
  double seconds = 0;
  uint64_t timings = 0;
  Process worker;
  std::string description;
};

struct Waiting {
  std::string what;  // partition, worker, transfer, commit or master.
  double seconds = 0;
  uint32_t partition = 0;
  Process worker;
};

// The newest `progress` or `sample`.
struct Sample {
  double time = 0;  // 0: there has been none.
  double interval_seconds = 0;
  std::string phase = "starting";
  uint64_t step = 0;
  uint32_t answered = 0;
  double load_seconds = 0;
  double steps_seconds = 0;
  double update_seconds = 0;
  double commit_seconds = 0;
  double committing_seconds = 0;  // The age of the commit that is being written, if one is.
  uint32_t failovers = 0;
  uint32_t workers_lost = 0;
  uint64_t spilled_bytes = 0;
  uint64_t leader_memory_bytes = 0;
  Waiting waiting;
  std::vector<WorkerView> workers;
  double median_partition_seconds = 0;
  std::vector<SlowPartition> slowest;
  std::vector<double> partition_seconds;
};

struct Commit {
  uint64_t step = 0;
  double time = 0;
  uint64_t bytes = 0;
  double seconds = 0;
};

// Something that a person should know, in words.
struct Finding {
  enum class Severity { kFailed, kStuck, kSlow, kRecovered };  // The worst first.
  Severity severity = Severity::kRecovered;
  std::string kind;  // Such as `skew`; for what is past, the event's name.
  std::string text;
  std::string advice;
  std::string cause;  // As the event gave it.
  double time = 0;
  std::string role;  // Of `process`.
  Process process;
  std::optional<uint32_t> partition;
};
const char* severity_name(Finding::Severity severity);

class JobView {
 public:
  // A line that is no event, or a damaged one, changes nothing.
  void add(const nlohmann::json& event);

  // Over all launches. `now` is in Unix seconds, by the clock of the events. Once the job is over
  // it is not used.
  double elapsed(double now) const;
  // What is wrong now, the worst first: the failure, what is stuck, what is slow.
  std::vector<Finding> findings(double now) const;
  // What `bsp-run status JOB --json` prints.
  nlohmann::ordered_json to_json(double now) const;

  bool is_over() const { return state != "running"; }
  bool is_resumable() const { return state == "stopped" || state == "interrupted"; }
  // Over the last few seconds.
  std::optional<double> steps_per_second() const;
  // Of loading or of stepping, where its end is known: by --steps, or by the metric `progress`.
  std::optional<double> fraction_done() const;
  std::optional<double> seconds_left() const;
  // "step 7 has waited 3 s for partition 5 on worker 12".
  std::string describe_wait() const;
  std::optional<double> seconds_per_step() const;  // Over the whole job.
  bool has_several_hosts() const { return has_several_hosts_; }
  // Summed over all workers, also those that are gone.
  TimeSpent workers_seconds() const { return workers_seconds_; }
  // "worker 12", with its host if the job has several.
  std::string name_of(const std::string& role, const Process& process) const;

  std::string job;
  std::string app;
  std::string run;
  std::string output;
  std::map<std::string, std::string> options;
  uint32_t partitions = 0;
  uint64_t step_limit = 0;

  std::string state = "running";  // Or the outcome.
  int status = 0;
  std::string message;                   // With an outcome: the summary, or the cause.
  double started_at = 0;                 // Of the last launch.
  double last_event_at = 0;              // The time of the event that came last.
  double earlier_seconds = 0;            // What the launches before the last have taken.
  std::optional<uint64_t> resumed_step;  // The commit that the last launch went on from.
  std::string queued;                    // Why a job on a pool has no slot, while it has none.
  int32_t epoch = 0;
  Process leader;
  Sample sample;
  uint64_t committed_step = 0;
  // And counters: the newest value of each. In the end, the metrics are those of the saved model.
  std::map<std::string, double> metrics;
  std::optional<uint64_t>
      saved_step;  // Set with those. It made that model; 0 if that is not known.
  Trials trials;   // With their metrics, which are not above.
  std::optional<Commit> last_commit;
  std::map<std::string, uint64_t> counts;  // Of events, by name.
  // The newest losses and recoveries, oldest first.
  std::deque<Finding> incidents;
  uint64_t incident_count = 0;

 private:
  // Where the job had got to at some time.
  struct Point {
    double time = 0;
    double value = 0;
  };
  using Trend = std::deque<Point>;
  struct Clock {
    // `reported` is the worker's own account, which it gave at `time`.
    void advance(const TimeSpent& reported, double time);

    TimeSpent as_reported;
    TimeSpent seconds;
    TimeSpent recent;
    double seen_at = 0;
    double silent_since = 0;  // 0: it is not silent.
    double silence = 0;       // That has ended, and is not yet in `seconds`.
  };

  void fold(const std::string& name, const nlohmann::json& event);
  void on_job(const nlohmann::json& event);
  void on_sample(const nlohmann::json& event);
  void on_committed(const nlohmann::json& event);
  void on_leader(const nlohmann::json& event);
  void on_result(const nlohmann::json& event);
  void on_presence(const std::string& name, const nlohmann::json& event);
  void on_incident(const std::string& name, const nlohmann::json& event);
  Finding failure() const;
  void find_stuck(double now, std::vector<Finding>& found) const;
  void find_stuck_commit(std::vector<Finding>& found) const;
  void find_slow(std::vector<Finding>& found) const;

  static void extend(Trend& trend, Point mark);
  static std::optional<double> slope(const Trend& trend);

  Trend steps_;
  Trend fractions_;
  std::map<std::pair<std::string, int>, Clock> clocks_;  // By host and pid.
  TimeSpent workers_seconds_;
  std::set<std::string> counter_names_;
  std::string first_host_;
  bool has_several_hosts_ = false;
  double leaderless_since_ = 0;
  double last_advance_ = 0;  // When a sample last differed in what had answered or was awaited.
};

}  // namespace bsp::watch
