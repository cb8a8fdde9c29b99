// `bsp-run status`. See docs/watching.md.
#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <ranges>

#include "deploy/backends/backends.h"
#include "deploy/backends/pool/backend.h"
#include "deploy/cli/commands.h"
#include "deploy/job/job.h"
#include "deploy/watch/terminal/panel.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::ordered_json;

constexpr double kShortestWaitShown = 0.5;
constexpr size_t kIncidentsShown = 5;

uint64_t step_of(const watch::JobView& view) {
  return std::max(view.sample.step, view.committed_step);
}

std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string listing(const std::vector<JobInfo>& jobs, bool as_json) {
  Json list = Json::array();
  size_t width = 3;
  for (const JobInfo& job : jobs) width = std::max(width, job.view.job.size());
  const auto row = [width](const std::string& job, const auto&... cells) {
    return fmt::format("{:<{}}", job, width) + fmt::format("  {:<11} {:<10} {:>8}  {}", cells...);
  };
  Lines lines{{row("job", "state", "on", "step", "output"), Line::Tone::kFaint}};
  for (const JobInfo& job : jobs) {
    const watch::JobView& view = job.view;
    Json& entry = list.emplace_back();
    entry["job"] = view.job;
    entry["state"] = view.state;
    entry["app"] = view.app;
    entry["on"] = job.backend;
    entry["output"] = view.output;
    const bool is_known = view.started_at > 0;
    if (is_known) entry["step"] = step_of(view);
    lines.push_back({row(view.job, view.state, job.backend,
                         is_known ? std::to_string(step_of(view)) : "", view.output)});
  }
  if (as_json) return text_of(list);
  return jobs.empty() ? "" : render(lines, STDOUT_FILENO);
}

Lines describe(const JobInfo& job) {
  const watch::JobView& view = job.view;
  Lines lines;
  const auto add = [&lines](std::string_view title, const Line& line) {
    if (!line.text.empty())
      lines.push_back({fmt::format("{:<12} {}", title, line.text), line.tone});
  };
  const auto ago = [&](double time) { return watch::time_text(job.now - time) + " ago"; };
  add("job", {fmt::format("{} ({}, {})", view.job, view.app, job.backend)});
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
  const std::vector<watch::Finding> findings = watch::findings_of(view, job.now);
  if (!view.is_over() && view.sample.waiting_seconds >= kShortestWaitShown &&
      std::ranges::count(findings, "waiting", &watch::Finding::kind) == 0)
    add("waiting", {watch::describe_wait(view)});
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
  const JobArguments given("status", arguments, 0, 1, [&](Options& options) {
    options.toggle("json", "Print JSON", as_json);
    options.text("zk", "HOSTS[/CHROOT]", "With --on pool: its ZooKeeper", zk);
    options.path("secret-file", "FILE", "The same as --pool-secret", secret_file);
  });
  const LaunchTarget& target = given.target;
  if (given.operands.empty() && target.backend == kPool) {
    const auto options = pool::JobOptions::parse(target.settings, zk, secret_file);
    return {Status::kDone, pool::describe_pool(options.access, as_json)};
  }
  if (given.operands.empty()) {
    const auto jobs = backend_named(target.backend).list(target.settings);
    return {Status::kDone, listing(jobs ? *jobs : remembered_jobs(print_warning), as_json)};
  }
  const JobInfo job = given.job().status();
  if (!as_json) return {Status::kDone, render(describe(job), STDOUT_FILENO)};
  Json json = watch::status_json(job.view, job.now);
  json["on"] = job.backend;
  json["zk"] = job.zk;
  if (!job.logs.empty()) json["logs"] = job.logs;
  return {Status::kDone, text_of(json)};
}

}  // namespace bsp::deploy
