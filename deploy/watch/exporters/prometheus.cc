// Jobs as Prometheus reads them. The metrics are listed in docs/dashboard.md.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "deploy/watch/exporters/exporters.h"

namespace bsp::deploy {
namespace {

constexpr char kAppMetricHelp[] = "The app's metrics and counters at the newest commit";

class PrometheusMetrics {
 public:
  void add(const watch::JobView& view, double now) {
    job_ = view.job;
    put("job_info", "Always 1", 1, {{"app", view.app}, {"run", view.run}});
    for (const char* state :
         {"running", "done", "failed", "cancelled", "stopped", "interrupted", "submitted"})
      put("job_state", "1 for the state that the job is in", view.state == state,
          {{"state", state}});
    const std::vector<watch::Finding> findings = watch::findings_of(view, now);
    using Severity = watch::Finding::Severity;
    for (const Severity severity : {Severity::kFailed, Severity::kStuck, Severity::kSlow}) {
      put("findings", "Things that are wrong now, as `bsp-run status` words them",
          std::ranges::count(findings, severity, &watch::Finding::severity),
          {{"severity", watch::severity_name(severity)}});
    }
    add_progress(view, now);
    add_costs(view);
    for (const auto& [name, value] : view.metrics)
      put("app_metric", kAppMetricHelp, value, {{"name", name}});
    if (!view.trials.empty()) add_trials(view.trials);
    if (view.is_over()) return;
    put("workers", "Workers that the leader has", view.sample.workers.size());
    for (const event::WorkerSample& worker : view.sample.workers) add_worker(worker);
  }

  WebResponse response() const {
    std::vector<MetricFamily> families;
    families.reserve(families_.size());
    for (const auto& [name, family] : families_) families.push_back(family);
    return {.type = "text/plain; version=0.0.4; charset=utf-8",
            .body = web().prometheus_text(families)};
  }

 private:
  void add_progress(const watch::JobView& view, double now) {
    const event::Sample& sample = view.sample;
    put("start_time_seconds", "Unix time of the last launch", view.started_at);
    put("last_event_time_seconds", "Unix time at which the job was last heard of",
        view.last_event_at);
    put("elapsed_seconds", "Time that the job has run, over all its launches", view.elapsed(now));
    put("step", "The step that is open", sample.step);
    put("committed_step", "The newest step that would survive a crash", view.committed_step);
    put("partitions", "Pieces of the input", view.partitions);
    put("epoch", "Rises with each new leader", view.epoch);
    if (view.step_limit > 0) put("step_limit", "The value of --steps", view.step_limit);
    if (const auto done = view.fraction_done())
      put("progress_ratio", "The share of loading or stepping that is done", *done);
    if (view.is_over()) return;
    if (const auto left = view.seconds_left()) put("remaining_seconds", "An estimate", *left);
    put("waiting_seconds", "How long the open step has waited", sample.waiting_seconds);
  }

  void add_costs(const watch::JobView& view) {
    const event::Sample& sample = view.sample;
    put("load_seconds_total", "Time spent loading", sample.seconds.load);
    put("steps_seconds_total", "Time spent in steps", sample.seconds.steps);
    put("update_seconds_total", "The part of the steps that the master's update took",
        sample.seconds.update);
    put("commit_seconds_total", "Time spent writing commits", sample.seconds.commit);
    put("failovers_total", "Times that a standby has taken over", sample.failovers);
    put("workers_lost_total", "Workers that died or fell silent", sample.workers_lost);
    put("spilled_bytes_total", "Bytes written to --scratch", sample.spilled_bytes);
    put("leader_peak_memory_bytes", "The leader's largest resident memory",
        sample.peak_memory_bytes);
    for (const char* event : {"moved", "speculated", "benched", "retried"}) {
      const auto found = view.counts.find(event);
      put("events_total", "Events of the last launch",
          found == view.counts.end() ? 0 : found->second, {{"event", event}});
    }
    if (const auto& commit = view.last_commit) {
      put("last_commit_time_seconds", "Unix time of the newest commit", commit->time);
      put("last_commit_duration_seconds", "How long it took to write", commit->seconds);
      put("last_commit_size_bytes", "How large it is", commit->bytes);
    }
    if (sample.slowest.empty()) return;
    put("partition_median_seconds", "Compute time of the median partition in a step",
        sample.median_partition_seconds.value_or(0));
    put("partition_slowest_seconds", "Compute time of the slowest partition in a step",
        sample.slowest.front().seconds);
  }

  void add_trials(const watch::Trials& trials) {
    for (const auto& [state, count] : trials.counts())
      put("trials", "Trials of the sweep in each state", count, {{"state", std::string(state)}});
    for (const watch::RankedTrial& each : trials.ranked()) {
      const watch::Trial& trial = *each.trial;
      const std::pair<std::string, std::string> which("trial", trial.name);
      put("trial_info", "Always 1", 1,
          {which, {"state", std::string(each.state)}, {"options", trial.options_text()}});
      put("trial_steps", "Steps that the trial has taken", each.steps, {which});
      if (each.score) {
        put("trial_score", "The trial's value of the metric that trials are ranked by", *each.score,
            {which, {"name", trials.metric()}});
      }
      if (each.rank > 0) put("trial_rank", "1 for the best", each.rank, {which});
      for (const auto& [name, value] : trial.metrics)
        put("app_metric", kAppMetricHelp, value, {{"name", name}, which});
    }
  }

  void add_worker(const event::WorkerSample& worker) {
    const MetricFamily::Labels who{{"host", worker.process.host},
                                   {"pid", std::to_string(worker.process.pid)}};
    put("worker_partitions", "Partitions leased to the worker", worker.partitions, who);
    put("worker_memory_bytes", "The worker's resident memory", worker.memory_bytes, who);
    put("worker_heartbeat_age_seconds", "Time since the leader heard from the worker",
        worker.heartbeat_age_seconds, who);
    const event::TimeSpent& spent = worker.seconds;
    for (const auto& [activity, seconds] : {std::pair{"load", spent.load},
                                            {"compute", spent.compute},
                                            {"transfer", spent.transfer},
                                            {"wait", spent.wait},
                                            {"silent", spent.silent}}) {
      MetricFamily::Labels labels = who;
      labels.emplace_back("activity", activity);
      put("worker_seconds_total", "What the worker has spent its time on", seconds, labels);
    }
  }

  // Not `job`, which is Prometheus' own label for a group of targets.
  void put(const std::string& name, const char* help, double value,
           MetricFamily::Labels labels = {}) {
    labels.emplace(labels.begin(), "bsp_job", job_);
    families_.try_emplace(name, MetricFamily{"bsp_" + name, help})
        .first->second.values.emplace_back(std::move(labels), value);
  }

  std::string job_;
  std::map<std::string, MetricFamily> families_;
};

// The server's threads have a view of their own, so that a scrape never waits for the launcher.
struct SharedView {
  std::mutex mutex;
  watch::JobView view;
};

}  // namespace

WebResponse metrics_page(const std::vector<watch::JobView>& views, double now) {
  PrometheusMetrics metrics;
  for (const watch::JobView& view : views) metrics.add(view, now);
  return metrics.response();
}

void serve_metrics(Reporter& reporter, const proto::Address& address) {
  const auto shared = std::make_shared<SharedView>();
  const auto answer = [shared](const WebRequest& request) -> WebResponse {
    if (request.path != "/metrics") return {.status = 404, .body = "See /metrics.\n"};
    PrometheusMetrics metrics;
    if (const std::lock_guard lock(shared->mutex); !shared->view.job.empty())
      metrics.add(shared->view, runtime::unix_seconds());
    return metrics.response();
  };
  const std::string& host = address.host().empty() ? kLoopback : address.host();
  const std::shared_ptr server = listen_on(host, address.port(), answer);
  reporter.say(fmt::format("metrics at http://{}:{}/metrics",
                           host.find(':') == std::string::npos ? host : "[" + host + "]",
                           server->port()));
  reporter.add_listener([shared, server](const coord::Event& event, std::string_view) {
    const std::lock_guard lock(shared->mutex);
    shared->view.add(event);
  });
}

}  // namespace bsp::deploy
