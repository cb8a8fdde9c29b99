#include "deploy/watch/ui/ui.h"

#include <atomic>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "deploy/backends/backends.h"
#include "deploy/backends/cluster/cluster_backend.h"
#include "deploy/backends/cluster/steward_client.h"
#include "deploy/job/job_feed.h"
#include "deploy/watch/exporters/exporters.h"
#include "deploy/watch/page/job_history.h"
#include "deploy/watch/page/page.h"
#include "io/net/secret.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

constexpr char kHtml[] = "text/html; charset=utf-8";
constexpr char kJson[] = "application/json";

constexpr Duration kRedialDelay = 15s;

// One of the user's jobs, followed from outside. Any thread may call it.
class WatchedJob : public std::enable_shared_from_this<WatchedJob> {
 public:
  WatchedJob(const JobFolder& folder, std::optional<SubmissionRecord> record)
      : folder_(folder), record_(std::move(record)) {}

  // None for a job on this machine, or one that has left its cluster.
  const std::optional<SubmissionRecord>& record() const { return record_; }

  // Its folder has a cluster's job only while a launcher is attached. From now on, the steward's
  // journal is read instead, on a thread that ends with the job.
  void follow_on(const ClusterBackend& backend) {
    const std::lock_guard lock(mutex_);
    catch_up();
    if (history_.view().is_over() || follows_journal_.exchange(true)) return;
    std::thread([self = shared_from_this(), &backend,
                 since = history_.view().last_event_at]() mutable {
      // The cluster may be out of reach for a while.
      for (;; std::this_thread::sleep_for(kRedialDelay)) {
        Outcome end = self->follow_journal(backend, since);
        const std::lock_guard lock(self->mutex_);
        self->unlogged_end_ = std::move(end);
        since = self->history_.view().last_event_at;
        const bool is_replaced = self.use_count() == 1;
        if (is_replaced || self->history_.view().is_over()) return;
      }
    }).detach();
  }

  bool follows_journal() const { return follows_journal_; }

  // Each has read all that is new.
  watch::JobView view() {
    const std::lock_guard lock(mutex_);
    catch_up();
    watch::JobView view = history_.view();
    for (const coord::Event& event : missing_events()) view.add(event);
    // Its folder falls silent when its launcher leaves, which says nothing about the job.
    if (record_ && !follows_journal_ && !view.is_over()) view.state = "submitted";
    return view;
  }

  JobHistory history() {
    const std::lock_guard lock(mutex_);
    catch_up();
    JobHistory history = history_;
    for (const coord::Event& event : missing_events()) history.add(event);
    return history;
  }

 private:
  void catch_up() {
    // Before the lines, so that a launcher that ends meanwhile has written its last.
    const bool has_left_cluster = record_ && !folder_.has(JobFolder::kCluster);
    if (auto end = folder_.outcome(); !record_ || (has_left_cluster && end))
      unlogged_end_ = std::move(end);
    if (follows_journal_) return;
    if (!record_ && !unlogged_end_ && !folder_.has_launcher())
      unlogged_end_ = Outcome{Status::kUnavailable, "its launcher was killed"};
    feed_.skim([this](const coord::Event& event, std::string_view) {
      // The folder may still hold an earlier submission's lines.
      if (!record_ || event.is<event::Skimmed>() || event.time() >= record_->submitted_at)
        history_.add(event);
    });
  }

  // What no line says: the job's name before its first event, and the end of one that was killed.
  std::vector<coord::Event> missing_events() const {
    const watch::JobView& view = history_.view();
    double time = view.last_event_at;
    if (time == 0) time = record_ ? record_->submitted_at : runtime::unix_seconds();
    std::vector<coord::Event> events;
    const bool is_nameless = view.job.empty() && (!view.is_over() || unlogged_end_);
    if (is_nameless) {
      events.emplace_back(event::Job{.job = folder_.job(),
                                     .app = record_ ? record_->app : "",
                                     .output = record_ ? record_->output : ""},
                          time);
    }
    if (unlogged_end_ &&
        (is_nameless || !view.is_over() || unlogged_end_->status == Status::kCancelled)) {
      events.emplace_back(unlogged_end_->to_event(), time);
    }
    return events;
  }

  Outcome follow_journal(const ClusterBackend& backend, double since) {
    const auto heard = [&](const coord::Event& event, std::string_view) {
      const std::lock_guard lock(mutex_);
      if (event.time() <= since) return;
      unlogged_end_.reset();
      history_.add(event);
    };
    try {
      const auto scheduler = backend.make_scheduler(record_->settings);
      StewardClient steward(*scheduler, *record_, {.on_event = heard});
      steward.ignore_start_problems();
      steward.await([] { return false; });
      return steward.outcome().value_or(steward.why_no_answer());
    } catch (const Error& error) {
      return {Status::kUnavailable, std::string("the job cannot be followed: ") + error.what()};
    }
  }

  const JobFolder folder_;
  const std::optional<SubmissionRecord> record_;
  std::mutex mutex_;
  FeedReader feed_{folder_};
  JobHistory history_;
  std::atomic<bool> follows_journal_ = false;
  std::optional<Outcome> unlogged_end_;
};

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

class Ui {
 public:
  explicit Ui(std::string token) : token_(std::move(token)) {}

  // From any thread. Both throw Error, with Status::kBadInput for what is not there.
  WebResponse answer(const WebRequest& request) {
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
    return metrics_page(views(), now);
  }

  std::shared_ptr<WatchedJob> job_named(const std::string& name) {
    const JobFolder folder(name);
    const auto record = SubmissionRecord::recall(name);
    const std::lock_guard lock(mutex_);
    if (!record && !folder.has(runtime::kSpecFile)) {
      // Of a cluster's job that is over, the folder has only what a launcher has seen.
      if (jobs_.contains(name) && jobs_.at(name)->follows_journal()) return jobs_.at(name);
      if (!folder.outcome()) refuse("there is no job {}; `bsp-run status` lists yours", name);
    }
    std::shared_ptr<WatchedJob>& job = jobs_[name];
    const auto id_of = [](const std::optional<SubmissionRecord>& of) { return of ? of->id : ""; };
    if (!job || id_of(job->record()) != id_of(record))
      job = std::make_shared<WatchedJob>(folder, record);
    return job;
  }

 private:
  std::vector<watch::JobView> views() {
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

  std::string json_of(const std::string& name) {
    const auto job = job_named(name);
    if (job->record()) job->follow_on(cluster_named(job->record()->backend));
    return job->history().to_json(runtime::unix_seconds());
  }

  const std::string token_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<WatchedJob>> jobs_;
};

}  // namespace

WebServer::Handler make_ui(const std::string& token, const std::string& job) {
  const auto ui = std::make_shared<Ui>(token);
  if (!job.empty()) ui->job_named(job);
  return std::bind_front(&Ui::answer, ui);
}

}  // namespace bsp::deploy
