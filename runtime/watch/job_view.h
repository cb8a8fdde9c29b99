// A job as its events show it. The terminal, `status`, the dashboard and Prometheus all read this.
//
// It is pure: events go in, and it has no clock. It holds the present and the totals, in memory
// that does not grow with the job's length.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/events/event.h"
#include "runtime/watch/trials.h"

namespace bsp::watch {

using event::ProcessId;
using event::TimeSpent;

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
  std::string kind;  // Such as `skew`. For an incident, it is the event's name.
  std::string text;
  std::string advice;
  std::string cause;  // Of a failure: the first cause.
  double time = 0;
  std::string role;  // Of `process`.
  ProcessId process;
  std::optional<uint32_t> partition;
};

class JobView {
 public:
  void add(const coord::Event& event);

  // Over all launches. `now` is in Unix seconds, by the clock of the events. Once the job is over
  // it is not used.
  double elapsed(double now) const;
  bool is_over() const { return state != "running"; }
  bool is_resumable() const { return state == "stopped" || state == "interrupted"; }
  // Over the last few seconds.
  std::optional<double> steps_per_second() const { return slope(steps_); }
  // Over the whole job.
  std::optional<double> seconds_per_step() const;
  // Of loading or of stepping, where its end is known: by --steps, or by the metric `progress`.
  std::optional<double> fraction_done() const;
  std::optional<double> seconds_left() const;
  bool has_several_hosts() const { return has_several_hosts_; }
  // Summed over all workers, also those that are gone.
  TimeSpent workers_seconds() const { return workers_seconds_; }
  // A worker of `sample`, with older samples counting less and less.
  TimeSpent recent_seconds(const ProcessId& worker) const;
  // "worker 12", with its host if the job has several.
  std::string name_of(const std::string& role, const ProcessId& process) const;
  // The event that told of the process's end. Null if it is not among the newest.
  const coord::Event* loss_of(const ProcessId& process) const;

  std::string job;
  std::string app;
  std::string run;
  std::string output;
  std::map<std::string, std::string> options;
  uint32_t partitions = 0;
  uint64_t step_limit = 0;

  std::string state = "running";  // Or the outcome.
  Status status = Status::kDone;
  std::string message;  // With an outcome: the summary, or the cause.
  std::optional<coord::Failure> failure;
  double started_at = 0;  // Of the last launch.
  double last_event_at = 0;
  double earlier_seconds = 0;            // What the launches before the last have taken.
  std::optional<uint64_t> resumed_step;  // The commit that the last launch went on from.
  std::string queued;                    // Why a job on a pool has no slot, while it has none.
  int32_t epoch = 0;
  ProcessId leader;
  double leaderless_since = 0;  // 0: there is a leader.

  // The newest. Its workers' seconds are corrected for the time that they were silent.
  event::Sample sample;
  double sampled_at = 0;   // 0: there has been none.
  double advanced_at = 0;  // When a sample last differed in what had answered or was awaited.

  uint64_t committed_step = 0;
  std::optional<Commit> last_commit;
  // The newest value of each metric and counter. In the end, the metrics are the saved model's.
  std::map<std::string, double> metrics;
  // From then on, the step that made that model. It is 0 if that is not known.
  std::optional<uint64_t> saved_step;
  Trials trials;                           // With their metrics, which are not above.
  std::map<std::string, uint64_t> counts;  // Of events, by name.
  // The newest losses and recoveries, oldest first.
  std::deque<Finding> incidents;
  uint64_t incident_count = 0;

 private:
  struct Point {
    double time = 0;
    double value = 0;
  };
  using Trend = std::deque<Point>;
  struct WorkerClock {
    // `reported` is the worker's own account, which it gave at `time`.
    void advance(const TimeSpent& reported, double time);

    TimeSpent as_reported;
    TimeSpent seconds;
    TimeSpent recent;
    double seen_at = 0;
    double silent_since = 0;  // 0: it is not silent.
    double silence = 0;       // That has ended, and is not yet in `seconds`.
  };

  bool is_stale(const coord::Event& event, double time) const;
  void on_job(const event::Job& launch);
  void on_sample(event::Sample next);
  void on_committed(const event::Committed& commit);
  // True if it has taken over within one launch.
  bool on_leader(const event::Leader& next);
  void on_trial(event::Trial trial);
  void on_result(const event::Result& result);
  void on_finished(const event::Finished& finished);
  void track_silence(const coord::Event& event);
  void add_incident(const coord::Event& event);

  static void extend(Trend& trend, Point point);
  static std::optional<double> slope(const Trend& trend);

  Trend steps_;
  Trend fractions_;
  std::map<ProcessId, WorkerClock> clocks_;
  TimeSpent workers_seconds_;
  std::deque<coord::Event> losses_;
  std::set<std::string> counter_names_;
  std::string first_host_;
  bool has_several_hosts_ = false;
};

// These are in findings.cc.

// What is wrong now, the worst first: the failure, what is stuck, what is slow.
std::vector<Finding> findings_of(const JobView& view, double now);
const char* severity_name(Finding::Severity severity);
// "step 7 has waited 3 s for partition 5 on worker 12".
std::string describe_wait(const JobView& view);

// What `bsp-run status JOB --json` prints. It is in status_json.cc.
nlohmann::ordered_json status_json(const JobView& view, double now);

}  // namespace bsp::watch
