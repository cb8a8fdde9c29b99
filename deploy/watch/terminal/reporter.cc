#include "deploy/watch/terminal/reporter.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "deploy/watch/terminal/panel.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

using Tone = Line::Tone;

// Off a terminal, lines come a tenth of the job's age apart, within these bounds.
constexpr double kShortestPause = 2;
constexpr double kLongestPause = 60;
constexpr size_t kMostFailuresShown = 10;

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string message_text(const event::Message& message) {
  const std::string from =
      message.partition ? fmt::format("partition {}, ", *message.partition) : "";
  return fmt::format("{}step {}: {}", from, message.step, message.text);
}

}  // namespace

Reporter::Reporter(const JobRequest& request, std::string logs)
    : quiet_(request.quiet),
      verbose_(request.verbose),
      logs_(std::move(logs)),
      began_at_(steady_seconds()),
      next_line_at_(began_at_ + kShortestPause) {
  try {
    if (!request.events.empty())
      events_file_ = std::make_unique<BackgroundWriter>(
          io::Descriptor::open(request.events, O_WRONLY | O_CREAT | O_APPEND));
  } catch (const Error& error) {
    refuse("--events: {}", error.what());
  }
}

void Reporter::show(const coord::Event& event, std::string_view line) {
  store(event, line);
  const uint64_t incidents = view_.incident_count;
  const bool was_over = view_.is_over();
  const bool had_resumed = view_.resumed_step.has_value();
  view_.add(event);
  last_event_at_ = steady_seconds();
  for (const FeedReader::Take& listener : listeners_) listener(event, line);

  if (view_.is_over() && !was_over) return conclude();
  if (const auto* message = event.as<event::Message>()) return say(message_text(*message));
  if (const auto* trial = event.as<event::Trial>(); trial != nullptr && trial->state == "failed")
    return report_failed_trial(trial->trial);
  if (view_.resumed_step && !had_resumed)
    return say(fmt::format("resumed from step {}", *view_.resumed_step));
  if (view_.incident_count > incidents) return say({view_.incidents.back().text, Tone::kWarning});
  const auto* commit = event.as<event::Committed>();
  const bool is_routine = event.is<event::Sample>() || (commit != nullptr && !commit->bytes);
  if (verbose_ && event.is_stored() && !is_routine) say({watch::event_text(line), Tone::kFaint});
}

void Reporter::store(const coord::Event& event, std::string_view line) {
  try {
    if (events_file_ && event.is_stored()) events_file_->write(line);
  } catch (const Error& error) {
    events_file_.reset();
    say(fmt::format("{}; no more events go there", error.what()));
  }
}

void Reporter::say(const Line& line) {
  if (!quiet_) screen_.say({"bsp-run: " + line.text, line.tone});
}

void Reporter::pass_on(const std::string& who, std::string_view text) {
  screen_.say({fmt::format("{}: {}", who, text)});
}

double Reporter::now() const { return view_.last_event_at + (steady_seconds() - last_event_at_); }

void Reporter::show_progress() {
  const bool is_shown = !view_.is_over() && view_.started_at > 0;
  const bool is_live = is_shown && Screen::is_live();
  screen_.show(is_live ? live_panel(view_, now(), Screen::rows(), Screen::columns()) : Lines());
  if (is_shown && !is_live) log_progress();
}

void Reporter::log_progress() {
  const double time = steady_seconds();
  const double pause = std::clamp((time - began_at_) / 10, kShortestPause, kLongestPause);
  for (const watch::Finding& finding : watch::findings_of(view_, now())) {
    double& until = quiet_until_[finding.kind + watch::severity_name(finding.severity)];
    if (time < until) continue;
    // What is slow is said once here, and again at the end.
    until = finding.severity == watch::Finding::Severity::kSlow ? HUGE_VAL : time + 5 * pause;
    say(finding_line(finding));
  }
  if (time < next_line_at_) return;
  next_line_at_ = time + pause;
  std::string text = progress_text(view_);
  for (const std::string& more : {metrics_text(view_), trials_text(view_.trials)})
    text += more.empty() ? "" : "; " + more;
  say(text);
}

void Reporter::report_failed_trial(const std::string& name) {
  const watch::Trial* trial = view_.trials.named(name);
  if (trial == nullptr || !failed_trials_.insert(name).second) return;
  if (failed_trials_.size() <= kMostFailuresShown) say(trial_failure(*trial));
  if (failed_trials_.size() == kMostFailuresShown + 1)
    say({"more trials fail; `bsp-run status " + view_.job + "` has them all", Tone::kWarning});
}

void Reporter::conclude() {
  screen_.show({});
  // The outcome alone explains a job that never ran, or whose input is bad.
  const event::Sample& sample = view_.sample;
  const std::string after = watch::time_text(view_.elapsed(0));
  if (view_.state == "failed" && view_.status == Status::kFailed && view_.epoch > 0) {
    screen_.say({"bsp-run: the job has failed after " + after, Tone::kError});
    for (const Line& line : failure_report(view_, logs_)) screen_.say(line);
  }
  if (quiet_ || view_.state != "done" || view_.sampled_at == 0) return;
  std::string text = fmt::format("{} done in {}", watch::count_text(sample.step, "step"), after);
  if (view_.resumed_step) text += fmt::format(", resumed from step {}", *view_.resumed_step);
  if (sample.failovers > 0) text += ", with " + watch::count_text(sample.failovers, "failover");
  if (sample.workers_lost > 0)
    text += (sample.failovers > 0 ? " and " : ", with ") +
            watch::count_text(sample.workers_lost, "lost worker");
  say({text, Tone::kStrong});
  Lines lines = time_lines(view_);
  for (const watch::Finding& finding : watch::findings_of(view_, 0))
    lines.push_back(finding_line(finding));
  for (const Line& line : lines) screen_.say({"  " + line.text, line.tone});
}

}  // namespace bsp::deploy
