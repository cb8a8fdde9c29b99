#include "deploy/watch/ui/ui.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "deploy/backends/backends.h"
#include "deploy/watch/exporters/prometheus.h"
#include "deploy/watch/page/page.h"
#include "io/net/secret.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

constexpr char kHtml[] = "text/html; charset=utf-8";
constexpr char kJson[] = "application/json";

std::string list_of(const std::vector<watch::JobView>& views, double now) {
  nlohmann::json jobs = nlohmann::json::array();
  for (const watch::JobView& view : views) {
    jobs.push_back({{"job", view.job},
                    {"app", view.app},
                    {"output", view.output},
                    {"state", view.state},
                    {"step", view.committed_step},
                    {"started_at", view.started_at},
                    {"elapsed_seconds", view.elapsed(now)}});
    if (view.is_resumable() || view.state == "cancelled") {
      jobs.back()["cause"] = view.message;
    } else if (const auto findings = watch::findings_of(view, now); !findings.empty()) {
      jobs.back()["finding"] = {{"severity", watch::severity_name(findings[0].severity)},
                                {"text", findings[0].text}};
    }
  }
  return nlohmann::json{{"jobs", jobs}}.dump(-1, ' ', false,
                                             nlohmann::json::error_handler_t::replace);
}

}  // namespace

WebResponse Ui::answer(const WebRequest& request) {
  // Never a cookie: a browser would send that to other users' ports on this machine too.
  if (!io::equal_in_constant_time(request.parameter("token"), token_) &&
      !io::equal_in_constant_time(request.authorization, "Bearer " + token_))
    return {.status = 403,
            .body = "Open the address that bsp-run ui has printed, with its token.\n"};
  const std::string& path = request.path;
  const double now = runtime::unix_seconds();
  if (path == "/") return {.type = kHtml, .body = page_with("null")};
  if (path == "/api/jobs") return {.type = kJson, .body = list_of(views(), now)};
  if (path == "/api/job") return {.type = kJson, .body = json_of(request.parameter("job"))};
  if (path == "/report.html")
    return {.type = kHtml, .body = page_with(json_of(request.parameter("job")))};
  if (path != "/metrics") refuse("there is no such page");
  PrometheusMetrics metrics;
  for (const watch::JobView& view : views()) metrics.add(view, now);
  return metrics.response();
}

std::shared_ptr<WatchedJob> Ui::job_named(const std::string& name) {
  const JobFolder folder(name);
  const auto record = SubmissionRecord::recall(name);
  const std::lock_guard lock(mutex_);
  if (!record && !folder.has(runtime::kSpecFile)) {
    // Of a cluster's job that is over, the folder has only what a launcher has seen.
    if (jobs_.contains(name) && jobs_.at(name)->follows_journal()) return jobs_.at(name);
    if (!folder.outcome()) {
      refuse("there is no job {}; `bsp-run status` lists yours", name);
    }
  }
  std::shared_ptr<WatchedJob>& job = jobs_[name];
  const auto id_of = [](const std::optional<SubmissionRecord>& of) { return of ? of->id : ""; };
  if (!job || id_of(job->record()) != id_of(record))
    job = std::make_shared<WatchedJob>(folder, record);
  return job;
}

std::vector<watch::JobView> Ui::views() {
  std::vector<watch::JobView> views;
  for (const JobFolder& folder : JobFolder::all()) {
    try {
      views.push_back(job_named(folder.job())->view());
    } catch (const Error&) {
      // One folder that is damaged, or just being made or removed, must not hide the others.
      continue;
    }
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(jobs_, [](const auto& job) { return !JobFolder(job.first).has(""); });
  return views;
}

std::string Ui::json_of(const std::string& name) {
  const auto job = job_named(name);
  if (job->record()) job->follow_on(cluster_named(job->record()->backend));
  return job->history().to_json(runtime::unix_seconds());
}

}  // namespace bsp::deploy
