#include "deploy/watch/ui/watched_job.h"

#include <thread>

#include "deploy/backends/cluster/steward_client.h"

namespace bsp::deploy {
namespace {

constexpr Duration kRedialDelay = 15s;

}  // namespace

void WatchedJob::follow_on(const ClusterBackend& backend) {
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

Outcome WatchedJob::follow_journal(const ClusterBackend& backend, double since) {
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

watch::JobView WatchedJob::view() {
  const std::lock_guard lock(mutex_);
  catch_up();
  watch::JobView view = history_.view();
  for (const coord::Event& event : missing_events()) view.add(event);
  // Its folder falls silent when its launcher leaves, which says nothing about the job.
  if (record_ && !follows_journal_ && !view.is_over()) view.state = "submitted";
  return view;
}

JobHistory WatchedJob::history() {
  const std::lock_guard lock(mutex_);
  catch_up();
  JobHistory history = history_;
  for (const coord::Event& event : missing_events()) history.add(event);
  return history;
}

void WatchedJob::catch_up() {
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

std::vector<coord::Event> WatchedJob::missing_events() const {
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

}  // namespace bsp::deploy
