// The view as `bsp-run status JOB --json` prints it. See docs/watching.md.
#include <nlohmann/json.hpp>

#include "runtime/watch/job_view.h"

namespace bsp::watch {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson json_of(const Process& process) {
  return {{"host", process.host}, {"pid", process.pid}};
}

OrderedJson json_of(const TimeSpent& time) {
  return {{"load", time.load},
          {"compute", time.compute},
          {"transfer", time.transfer},
          {"wait", time.wait},
          {"silent", time.silent}};
}

OrderedJson json_of(const WorkerView& worker) {
  OrderedJson json = json_of(worker.process);
  json["threads"] = worker.threads;
  json["partitions"] = worker.partitions;
  json["loaded"] = worker.loaded;
  json["owes"] = worker.owes;
  json["activity"] = worker.activity;
  json["benched"] = worker.is_benched;
  json["memory_bytes"] = worker.memory_bytes;
  json["peak_memory_bytes"] = worker.peak_memory_bytes;
  json["spilled_bytes"] = worker.spilled_bytes;
  json["heartbeat_age_seconds"] = worker.heartbeat_age_seconds;
  json["seconds"] = json_of(worker.seconds);
  return json;
}

OrderedJson json_of(const SlowPartition& slow) {
  OrderedJson json = json_of(slow.worker);
  json["partition"] = slow.partition;
  json["seconds"] = slow.seconds;
  return json;
}

OrderedJson json_of(const Waiting& waiting) {
  OrderedJson json{{"for", waiting.what}, {"seconds", waiting.seconds}};
  if (waiting.worker.pid == 0) return json;
  json["partition"] = waiting.partition;
  json.update(json_of(waiting.worker));
  return json;
}

OrderedJson json_of(const Finding& finding) {
  OrderedJson json{{"severity", severity_name(finding.severity)}, {"kind", finding.kind}};
  json["time"] = finding.time;
  json["text"] = finding.text;
  json["advice"] = finding.advice;
  if (finding.partition) json["partition"] = *finding.partition;
  if (finding.process.pid == 0) return json;
  json["role"] = finding.role;
  json.update(json_of(finding.process));
  return json;
}

OrderedJson json_of(const RankedTrial& ranked_trial) {
  const Trial& trial = *ranked_trial.trial;
  OrderedJson json{{"trial", trial.name}, {"state", ranked_trial.state}};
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
OrderedJson list_of(const Items& items) {
  OrderedJson list = OrderedJson::array();
  for (const auto& item : items) list.push_back(json_of(item));
  return list;
}

void add_trials(const Trials& trials, OrderedJson& json) {
  if (trials.empty()) return;
  for (const auto& [state, count] : trials.counts())
    json["trial_counts"][std::string(state)] = count;
  if (!trials.metric().empty())
    json["ranking"] = {{"metric", trials.metric()}, {"best", trials.maximises() ? "max" : "min"}};
  json["trials"] = list_of(trials.ranked());
}

}  // namespace

OrderedJson JobView::to_json(double now) const {
  OrderedJson json{{"job", job}, {"state", state}, {"app", app}, {"run", run}, {"output", output}};
  if (is_over() && state != "done") json["cause"] = message;
  json["phase"] = sample.phase;
  json["step"] = std::max(sample.step, committed_step);
  json["committed_step"] = committed_step;
  json["partitions"] = partitions;
  json["epoch"] = epoch;
  if (leader.pid != 0) json["leader"] = json_of(leader);
  if (last_commit) {
    OrderedJson& commit = json["last_commit"];
    commit["step"] = last_commit->step;
    commit["time"] = last_commit->time;
    commit["bytes"] = last_commit->bytes;
    commit["seconds"] = last_commit->seconds;
  }
  if (resumed_step) json["resumed_step"] = *resumed_step;
  json["metrics"] = metrics;
  if (saved_step > 0) json["saved_step"] = *saved_step;
  if (const auto rate = steps_per_second()) json["steps_per_second"] = *rate;
  if (const auto fraction = fraction_done()) json["fraction_done"] = *fraction;
  if (const auto left = seconds_left()) json["seconds_left"] = *left;
  if (!is_over() && sample.time > 0) json["waiting"] = json_of(sample.waiting);
  OrderedJson& seconds = json["seconds"];
  seconds["elapsed"] = elapsed(now);
  seconds["load"] = sample.load_seconds;
  seconds["steps"] = sample.steps_seconds;
  seconds["update"] = sample.update_seconds;
  seconds["commit"] = sample.commit_seconds;
  json["failovers"] = sample.failovers;
  json["workers_lost"] = sample.workers_lost;
  json["spilled_bytes"] = sample.spilled_bytes;
  json["workers"] = list_of(sample.workers);
  json["workers_seconds"] = json_of(workers_seconds());
  json["median_partition_seconds"] = sample.median_partition_seconds;
  json["slowest_partitions"] = list_of(sample.slowest);
  json["findings"] = list_of(findings(now));
  json["incidents"] = list_of(incidents);
  add_trials(trials, json);
  json["options"] = options;
  return json;
}

}  // namespace bsp::watch
