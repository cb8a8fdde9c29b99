// The view as `bsp-run status JOB --json` prints it. See docs/watching.md.
#include <nlohmann/json.hpp>

#include "runtime/watch/job_view.h"

namespace bsp::watch {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const ProcessId& process) { return {{"host", process.host}, {"pid", process.pid}}; }

Json json_of(const TimeSpent& time) {
  return {{"load", time.load},
          {"compute", time.compute},
          {"transfer", time.transfer},
          {"wait", time.wait},
          {"silent", time.silent}};
}

Json json_of(const event::WorkerSample& worker) {
  Json json = json_of(worker.process);
  json["threads"] = worker.threads;
  json["partitions"] = worker.partitions;
  json["loaded"] = worker.loaded;
  json["owes"] = worker.owes;
  json["activity"] = worker.activity;
  json["benched"] = worker.benched;
  json["memory_bytes"] = worker.memory_bytes;
  json["peak_memory_bytes"] = worker.peak_memory_bytes;
  json["spilled_bytes"] = worker.spilled_bytes;
  json["heartbeat_age_seconds"] = worker.heartbeat_age_seconds;
  json["seconds"] = json_of(worker.seconds);
  return json;
}

Json json_of(const event::SlowPartition& slow) {
  Json json = json_of(slow.process);
  json["partition"] = slow.partition;
  json["seconds"] = slow.seconds;
  return json;
}

Json waiting_in(const event::Sample& sample) {
  Json json{{"for", sample.waiting_for}, {"seconds", sample.waiting_seconds}};
  if (sample.waiting.pid == 0) return json;
  json["partition"] = sample.waiting_partition.value_or(0);
  json.update(json_of(sample.waiting));
  return json;
}

Json json_of(const Finding& finding) {
  Json json{{"severity", severity_name(finding.severity)}, {"kind", finding.kind}};
  json["time"] = finding.time;
  json["text"] = finding.text;
  json["advice"] = finding.advice;
  if (finding.partition) json["partition"] = *finding.partition;
  if (finding.process.pid == 0) return json;
  json["role"] = finding.role;
  json.update(json_of(finding.process));
  return json;
}

Json json_of(const RankedTrial& ranked_trial) {
  const Trial& trial = *ranked_trial.trial;
  Json json{{"trial", trial.name}, {"state", ranked_trial.state}};
  if (ranked_trial.rank > 0) json["rank"] = ranked_trial.rank;
  if (ranked_trial.score) json["score"] = *ranked_trial.score;
  if (trial.is_fold_or_bag()) {
    json["setting"] = ranked_trial.first_of_setting->name;
    if (ranked_trial.mean_score) json["mean_score"] = *ranked_trial.mean_score;
  }
  json["steps"] = ranked_trial.steps;
  json["options"] = trial.options;
  json["metrics"] = trial.metrics;
  if (trial.saved_step > 0) json["saved_step"] = *trial.saved_step;
  if (!trial.cause.empty()) json["cause"] = trial.cause;
  return json;
}

template <class Items>
Json list_of(const Items& items) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(json_of(item));
  return list;
}

void add_trials(const Trials& trials, Json& json) {
  if (trials.empty()) return;
  for (const auto& [state, count] : trials.counts())
    json["trial_counts"][std::string(state)] = count;
  if (!trials.metric().empty())
    json["ranking"] = {{"metric", trials.metric()}, {"best", trials.maximises() ? "max" : "min"}};
  json["trials"] = list_of(trials.ranked());
}

}  // namespace

Json status_json(const JobView& view, double now) {
  const event::Sample& sample = view.sample;
  Json json{{"job", view.job},
            {"state", view.state},
            {"app", view.app},
            {"run", view.run},
            {"output", view.output}};
  if (view.is_over() && view.state != "done") json["cause"] = view.message;
  json["phase"] = sample.phase;
  json["step"] = std::max(sample.step, view.committed_step);
  json["committed_step"] = view.committed_step;
  json["partitions"] = view.partitions;
  json["epoch"] = view.epoch;
  if (view.leader.pid != 0) json["leader"] = json_of(view.leader);
  if (const auto& commit = view.last_commit) {
    json["last_commit"] = {{"step", commit->step},
                           {"time", commit->time},
                           {"bytes", commit->bytes},
                           {"seconds", commit->seconds}};
  }
  if (view.resumed_step) json["resumed_step"] = *view.resumed_step;
  json["metrics"] = view.metrics;
  if (view.saved_step > 0) json["saved_step"] = *view.saved_step;
  if (const auto rate = view.steps_per_second()) json["steps_per_second"] = *rate;
  if (const auto fraction = view.fraction_done()) json["fraction_done"] = *fraction;
  if (const auto left = view.seconds_left()) json["seconds_left"] = *left;
  if (!view.is_over() && view.sampled_at > 0) json["waiting"] = waiting_in(sample);
  json["seconds"] = {{"elapsed", view.elapsed(now)},
                     {"load", sample.seconds.load},
                     {"steps", sample.seconds.steps},
                     {"update", sample.seconds.update},
                     {"commit", sample.seconds.commit}};
  json["failovers"] = sample.failovers;
  json["workers_lost"] = sample.workers_lost;
  json["spilled_bytes"] = sample.spilled_bytes;
  json["workers"] = list_of(sample.workers);
  json["workers_seconds"] = json_of(view.workers_seconds());
  json["median_partition_seconds"] = sample.median_partition_seconds.value_or(0);
  json["slowest_partitions"] = list_of(sample.slowest);
  json["findings"] = list_of(findings_of(view, now));
  json["incidents"] = list_of(view.incidents);
  add_trials(view.trials, json);
  json["options"] = view.options;
  return json;
}

}  // namespace bsp::watch
