// `bsp-run status`. See docs/watching.md.
#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <ranges>

#include "deploy/cli/backends.h"
#include "deploy/cli/job_commands.h"
#include "deploy/cli/named_job.h"
#include "deploy/cli/pool_command.h"
#include "deploy/job/job_feed.h"
#include "deploy/watch/terminal/panel.h"
#include "deploy/watch/terminal/trial_table.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::ordered_json;

constexpr double kShortestWaitShown = 0.5;
constexpr size_t kIncidentsShown = 5;

struct RankedTrial {
  watch::JobView view;
  double now = runtime::unix_seconds();
  std::string on = "local";
  std::string zk;
  std::string logs;  // A folder on this machine, if they are in one.
};

void settle_state(watch::JobView& view, const std::string& state) {
  view.state = state;
  view.trials.set_job_is_over(view.is_over());
  if (!view.is_over()) return;
  // Their pids may be other processes' by now.
  view.sample.workers.clear();
  if (state != "failed") view.leader = {};
}

RankedTrial standing_of(const NamedJob& job) {
  RankedTrial ranked_trial{.zk = job.folder.read(JobFolder::kEnsemble).value_or(""),
                           .logs = job.folder.path(runtime::kLogFolder)};
  watch::JobView& view = ranked_trial.view;
  JobFeed(job.folder).skim([&](const auto& event, std::string_view) { view.add(event); });
  const proto::Spec spec = job.folder.spec().value_or(proto::Spec());
  const Outcome killed = with_resume_advice({Status::kUnavailable, "its launcher was killed"});
  view.job = job.folder.job();
  view.app = spec.parameters().app();
  view.run = spec.run();
  view.output = spec.output();
  view.message = job.folder.outcome().value_or(killed).message;
  settle_state(view, job.state());
  if (view.options.contains("on")) ranked_trial.on = view.options.at("on");
  return ranked_trial;
}

RankedTrial standing_of(const SubmissionRecord& record, watch::JobView view,
                        const std::string& state) {
  view.job = record.job;
  view.app = record.app;
  view.output = record.output;
  settle_state(view, state);
  if (view.is_resumable())
    view.message = with_resume_advice({Status::kUnavailable, view.message}).message;
  const double now = view.last_event_at;
  return {std::move(view), now, record.backend, record.zk};
}

std::vector<RankedTrial> list_jobs(const Call& call) {
  std::vector<RankedTrial> jobs;
  if (call.is_on_cluster()) {
    static constexpr std::array kStates{"running", "done", "failed"};
    for (const SubmissionStatus& job :
         backend_named(call.cluster.backend).make(call.cluster.settings)->list()) {
      const char* state = kStates.at(static_cast<size_t>(job.state));
      jobs.push_back(standing_of(SubmissionRecord::parse(job.record), {}, state));
    }
    return jobs;
  }
  for (const JobFolder& folder : JobFolder::all()) {
    try {
      if (const auto record = SubmissionRecord::recall(folder.job())) {
        jobs.push_back(standing_of(*record, {}, "submitted"));
      } else if (folder.has(runtime::kSpecFile)) {
        jobs.push_back(standing_of(NamedJob(folder.job(), /*holds=*/false)));
      }
    } catch (const Error& error) {
      Screen().say({fmt::format("bsp-run: leaving out job {}: {}", folder.job(), error.what())});
    }
  }
  return jobs;
}

RankedTrial find_job(const Call& call) {
  if (!call.is_on_cluster()) return standing_of(NamedJob(call.words[0], /*holds=*/false));
  ClusterJob job = call.cluster_job();
  watch::JobView view;
  const std::string state = job.describe(view);
  return standing_of(job.record(), std::move(view), state);
}

uint64_t step_of(const watch::JobView& view) {
  return std::max(view.sample.step, view.committed_step);
}

std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string listing(const std::vector<RankedTrial>& jobs, bool as_json) {
  Json list = Json::array();
  size_t width = 3;
  for (const RankedTrial& job : jobs) width = std::max(width, job.view.job.size());
  const auto row = [width](const std::string& job, const auto&... cells) {
    return fmt::format("{:<{}}", job, width) + fmt::format("  {:<11} {:<10} {:>8}  {}", cells...);
  };
  Lines lines{{row("job", "state", "on", "step", "output"), Line::Tone::kFaint}};
  for (const RankedTrial& job : jobs) {
    const watch::JobView& view = job.view;
    Json& entry = list.emplace_back();
    entry["job"] = view.job;
    entry["state"] = view.state;
    entry["app"] = view.app;
    entry["on"] = job.on;
    entry["output"] = view.output;
    const bool is_known = view.started_at > 0;
    if (is_known) entry["step"] = step_of(view);
    lines.push_back({row(view.job, view.state, job.on,
                         is_known ? std::to_string(step_of(view)) : "", view.output)});
  }
  if (as_json) return text_of(list);
  return jobs.empty() ? "" : render(lines, STDOUT_FILENO);
}

Lines describe(const RankedTrial& job) {
  const watch::JobView& view = job.view;
  Lines lines;
  const auto add = [&lines](std::string_view title, const Line& line) {
    if (!line.text.empty())
      lines.push_back({fmt::format("{:<12} {}", title, line.text), line.tone});
  };
  const auto ago = [&](double time) { return watch::time_text(job.now - time) + " ago"; };
  add("job", {fmt::format("{} ({}, {})", view.job, view.app, job.on)});
  add("state", {view.state, Line::Tone::kStrong});
  if (view.is_over() && view.state != "done") add("cause", {view.message});
  add("output", {view.output});
  if (view.started_at == 0) return lines;
  add("elapsed", {watch::time_text(view.elapsed(job.now))});
  if (view.resumed_step) add("resumed", {fmt::format("from step {}", *view.resumed_step)});
  add("progress", {view.is_over() ? fmt::format("step {}", step_of(view)) : progress_text(view)});
  add("metrics", {metrics_text(view)});
  add("sweep", {trials_text(view.trials)});
  if (!view.is_over() && view.leader.pid != 0)
    add("leader", {fmt::format("{}, epoch {}", view.name_of("master", view.leader), view.epoch)});
  if (const auto& commit = view.last_commit) {
    add("last commit",
        {fmt::format("step {}, {}: {} in {}", commit->step, ago(commit->time),
                     watch::size_text(commit->bytes), watch::time_text(commit->seconds))});
  }
  for (const char* title = "time"; const Line& line : time_lines(view))
    add(std::exchange(title, ""), line);
  add("logs", {job.logs});

  const auto newest = view.incidents | std::views::reverse | std::views::take(kIncidentsShown);
  for (const char* title = "recently"; const watch::Finding& incident : newest)
    add(std::exchange(title, ""), {ago(incident.time) + ": " + incident.text});
  const std::vector<watch::Finding> findings = view.findings(job.now);
  if (!view.is_over() && view.sample.waiting.seconds >= kShortestWaitShown &&
      std::ranges::count(findings, "waiting", &watch::Finding::kind) == 0)
    add("waiting", {view.describe_wait()});
  for (const watch::Finding& finding : findings) {
    if (finding.kind == "failure") {
      for (const Line& line : failure_report(view, job.logs))
        lines.push_back({line.text.substr(2)});
    } else {
      add(watch::severity_name(finding.severity), finding_line(finding));
    }
  }
  Lines failures;
  for (const watch::RankedTrial& each : view.trials.ranked()) {
    if (each.state == "failed") failures.push_back(trial_failure(*each.trial));
  }
  for (const Lines& table : {worker_table(view, SIZE_MAX),
                             trial_table(view.trials, SIZE_MAX, Screen::columns()), failures}) {
    if (!table.empty()) lines.emplace_back();
    lines.insert(lines.end(), table.begin(), table.end());
  }
  return lines;
}

}  // namespace

Outcome show_status(const Arguments& arguments) {
  bool as_json = false;
  std::string zk;
  std::string secret_file;
  const Call call(arguments, "status", 0, 1, [&](Options& options) {
    options.toggle("json", "Print JSON", [&](bool on) { as_json = on; });
    options.text("zk", "HOSTS[/CHROOT]", "With --on pool: its ZooKeeper", zk);
    options.path("secret-file", "FILE", "The same as --pool-secret", secret_file);
  });
  if (call.words.empty() && call.cluster.backend == kPool)
    return show_pool(call.cluster, zk, secret_file, as_json);
  if (call.words.empty()) return {Status::kDone, listing(list_jobs(call), as_json)};
  const RankedTrial job = find_job(call);
  if (!as_json) return {Status::kDone, render(describe(job), STDOUT_FILENO)};
  Json json = job.view.to_json(job.now);
  json["on"] = job.on;
  json["zk"] = job.zk;
  if (!job.logs.empty()) json["logs"] = job.logs;
  return {Status::kDone, text_of(json)};
}

}  // namespace bsp::deploy
