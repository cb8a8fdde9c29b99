#include "coordinator/protocol/leader/job_progress.h"

#include <algorithm>
#include <utility>

namespace bsp::coord {
namespace {

// A commit carries the metrics of the steps that it skips. Past this many it takes one for each
// interval, or steps of microseconds would spend their time on the log.
constexpr int kNotesAlwaysKept = 256;
constexpr Duration kNoteInterval = 2ms;

// Later steps make metrics out of date, but not these.
bool has_more_than_metrics(const proto::StepNote& note) {
  return !note.messages().empty() || !note.left_out().empty() || !note.trials().empty() ||
         note.has_ranking();
}

std::optional<std::string_view> view_of(const io::Payload& state) {
  return state ? std::optional(*state) : std::nullopt;
}

}  // namespace

JobProgress::JobProgress(const LeaderContext& context) : context_(context) {
  progress_.set_epoch(context.round.epoch());
}

void JobProgress::begin_term(const NewestCommits& recovered) {
  term_began_ = waiting_since_ = context_.actions.now();
  job_began_ = term_began_ - recovered.job_age;
  if (recovered.newest) {
    stand_at(recovered.newest->progress);
    statistics_ = recovered.newest->progress.statistics();
    recovered_state_ = recovered.newest->body;
  }
  statistics_.set_failovers(recovered.failovers);
}

bool JobProgress::start_app(io::Payload layout) {
  context_.app.start(*layout, view_of(std::exchange(recovered_state_, nullptr)));
  has_started_ = true;
  const bool is_whole = has_its_files();
  if (context_.shape.is_stateful || !is_whole) layout_ = std::move(layout);
  return is_whole;
}

void JobProgress::finish_loading() {
  statistics_.set_load_us((context_.actions.now() - job_began_).count());
}

void JobProgress::finish_step(Time answered_at, bool all_voted_to_halt,
                              const PartitionSet& left_out) {
  note_.Clear();
  auto stage = context_.app.update(note_, *progress_.mutable_totals());
  if (stage == proto::Progress::RUNNING && all_voted_to_halt) stage = proto::Progress::CONVERGED;
  const auto& parameters = context_.spec.parameters();
  progress_.set_stage(
      within_step_limit(stage, context_.round.step(), parameters.step_limit(), parameters.app()));
  progress_.set_step(context_.round.step());
  statistics_.set_steps_us(statistics_.steps_us() + restart_wait().count());
  statistics_.set_update_us(statistics_.update_us() + (waiting_since_ - answered_at).count());
  statistics_.set_partitions_left_out(statistics_.partitions_left_out() + left_out.count());
  left_out.write_to(note_.mutable_left_out());
  if (note_.metrics_size() > 0 || has_more_than_metrics(note_)) keep_note();
}

// The newest step's note is always kept, until the next one takes its place.
void JobProgress::keep_note() {
  note_.set_step(progress_.step());
  if (may_replace_last_note_ && progress_.notes_size() > 0) progress_.mutable_notes()->RemoveLast();
  *progress_.add_notes() = note_;
  may_replace_last_note_ = progress_.notes_size() > kNotesAlwaysKept &&
                           context_.actions.now() < next_note_at_ && !has_more_than_metrics(note_);
  if (!may_replace_last_note_) next_note_at_ = context_.actions.now() + kNoteInterval;
}

void JobProgress::roll_back_to(const CommitData& commit, const std::string& cause) {
  context_.actions.emit(event::RolledBack{commit.progress.step(), progress_.step(), cause});
  if (step() == commit.step()) return;
  stand_at(commit.progress);
  context_.app.start(*layout_, view_of(commit.body));
}

void JobProgress::stand_at(const proto::Progress& progress) {
  progress_.set_step(progress.step());
  progress_.set_stage(progress.stage());
  *progress_.mutable_totals() = progress.totals();
  progress_.clear_notes();
}

CommitData JobProgress::take_commit_data() {
  add_master_usage();
  CommitData commit_data{progress_, context_.app.state()};
  state_bytes_ = commit_data.body.size();
  progress_.clear_notes();
  return commit_data;
}

Duration JobProgress::restart_wait() {
  const Time now = context_.actions.now();
  return now - std::exchange(waiting_since_, now);
}

void JobProgress::add_commit_time(Duration time) {
  statistics_.set_commit_us(statistics_.commit_us() + time.count());
}

void JobProgress::add_worker_usage(const proto::Usage& usage) {
  statistics_.set_worker_rss_bytes(std::max(statistics_.worker_rss_bytes(), usage.rss_bytes()));
  statistics_.set_spilled_bytes(statistics_.spilled_bytes() + usage.spilled_bytes());
}

void JobProgress::add_master_usage() {
  const proto::Usage usage = context_.app.take_usage();
  statistics_.set_master_rss_bytes(std::max(statistics_.master_rss_bytes(), usage.rss_bytes()));
  statistics_.set_spilled_bytes(statistics_.spilled_bytes() + usage.spilled_bytes());
}

}  // namespace bsp::coord
