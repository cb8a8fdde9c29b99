#include "coordinator/protocol/leader/leader.h"

#include <algorithm>

#include "coordinator/protocol/commit_pacing.h"
#include "coordinator/protocol/events_from_proto.h"
#include "coordinator/protocol/step_limit.h"

namespace bsp::coord {

Leader::Leader(const proto::Spec& spec, int32_t epoch, const proto::Member& self, MasterJob& job,
               LeaderActions& actions)
    : spec_(spec),
      self_(self),
      job_(job),
      actions_(actions),
      barrier_(spec, job, actions, *progress_.mutable_statistics(), self.host()) {
  round_.set_epoch(epoch);
  progress_.set_epoch(epoch);
}

void Leader::go_on() {
  if (over_) return;
  if (barrier_.is_complete()) {
    const PartitionSet left_out = barrier_.close();
    if (round_.phase() == proto::SURVEY) conclude_survey();
    if (round_.phase() == proto::COMPUTE) conclude_step(left_out);
  }
  if (checkpoints_) go_back_if_due();
  if (on_granted_ && committed_step_ >= requested_step_) std::exchange(on_granted_, nullptr)();
  if (!barrier_.is_open()) advance();
  if (step_awaited_until_ && !over_) keep_stopping();
}

// These two work with the exception that is being handled.
bool Leader::try_to_evade() {
  try {
    throw;
  } catch (Barrier::FatalError& doomed) {
    if (round_.phase() != proto::COMPUTE || checkpoints_ || !doomed.failure.lost ||
        !job_.skip_crashing_work(doomed.failure))
      return false;
  } catch (...) {
    return false;
  }
  react([this] { barrier_.restart(); });
  return true;
}

void Leader::give_up() {
  Failure failure;
  try {
    throw;
  } catch (const Barrier::FatalError& doomed) {
    failure = doomed.failure;
    // State is whole, and whoever resumes or debugs the job starts from it.
    try {
      offer_snapshot();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first cause is the one to tell.
    }
  } catch (const Error& error) {
    failure = Failure::of(error);
  }
  end();
  actions_.fail(failure);
}

void Leader::on_start(const Recovered& recovered) {
  react([&] {
    term_started_ = opened_ = actions_.now();
    job_started_ = term_started_ - recovered.job_age;
    if (recovered.newest) {
      const proto::Progress& newest = recovered.newest->progress;
      stand_at(newest);
      committed_step_ = offered_step_ = newest.step();
      *progress_.mutable_statistics() = newest.statistics();
      recovered_state_ = recovered.newest->body;
    }
    progress_.mutable_statistics()->set_failovers(recovered.failovers);
    if (recovered.failovers > 0) hurried_commits_ = kCommitsAfterFailure;
    if (job_.shape().is_stateful)
      checkpoints_.emplace(job_.shape().partitions, term_started_).start_from(recovered.newest);
    if (recovered.layout || !job_.shape().has_input) start_job(*recovered.layout);
  });
}

void Leader::stand_at(const proto::Progress& progress) {
  progress_.set_step(progress.step());
  progress_.set_stage(progress.stage());
  *progress_.mutable_totals() = progress.totals();
  progress_.clear_notes();
}

void Leader::start_job(std::string_view layout) {
  const io::Payload state = std::exchange(recovered_state_, nullptr);
  job_.start(layout, state ? std::optional(*state) : std::nullopt);
  has_layout_ = true;
  if (checkpoints_) layout_ = layout;
  discard_if_files_are_gone(layout);
}

void Leader::discard_if_files_are_gone(std::string_view layout) {
  if (progress_.step() == 0 || job_.referenced_files_exist()) return;
  layout_ = layout;
  is_falling_back_ = true;
  actions_.discard(progress_.step());
}

void Leader::on_commit_discarded(std::optional<Snapshot> newest) {
  react([&] {
    is_falling_back_ = false;
    const Snapshot start = newest.value_or(Snapshot());
    committed_step_ = offered_step_ = start.progress.step();
    if (checkpoints_) checkpoints_->start_from(std::move(newest));
    return_to(start, "a checkpoint is damaged or gone");
    discard_if_files_are_gone(layout_);
  });
}

void Leader::return_to(const Snapshot& commit, const std::string& cause) {
  actions_.emit(event::RolledBack{commit.progress.step(), progress_.step(), cause});
  if (progress_.step() == commit.progress.step()) return;
  stand_at(commit.progress);
  job_.start(layout_, commit.body ? std::optional(*commit.body) : std::nullopt);
}

void Leader::on_message(WorkerId from, const proto::Message& message, const io::Payload& payload) {
  react([&] {
    if (message.kind() == proto::Message::SAVED) return on_saved(message);
    barrier_.on_message(from, message, payload);
  });
}

void Leader::on_lost(WorkerId worker, const WorkerLoss& loss) {
  if (!checkpoints_) hurried_commits_ = kCommitsAfterFailure;
  react([&] { barrier_.on_lost(worker, loss); });
}

void Leader::on_wake() {
  react([&] {
    barrier_.on_wake();
    offer_if_due();
  });
}

// While no round is open.
void Leader::advance() {
  if (awaited_commit_ || is_falling_back_) return;
  if (!has_layout_) return open(proto::SURVEY);
  if (checkpoints_ && !attend_to_checkpoints()) return;
  if (!has_halted()) {
    open(proto::COMPUTE);
    // Only now, so that the workers compute while the state is encoded.
    return offer_if_due();
  }
  if (has_parts_to_write()) return open(proto::WRITE);
  update_statistics();
  end();
  const bool is_committed = progress_.step() == committed_step_;
  actions_.publish(job_.stage(progress_, round_.epoch()),
                   is_committed ? std::nullopt : std::optional(progress_));
}

void Leader::open(proto::Phase phase) {
  const uint64_t step = phase == proto::SURVEY ? 0 : progress_.step() + 1;
  round_.set_attempt(step == round_.step() ? barrier_.attempt() + 1 : 0);
  round_.set_step(step);
  round_.set_phase(phase);
  if (checkpoints_ && phase != proto::SURVEY && !barrier_.is_pinned()) {
    round_.set_generation(round_.generation() + 1);
    barrier_.pin(round_, checkpoints_->newest().progress);
  }
  // A step that no commit has held up begins where the last one ended.
  if (phase != proto::COMPUTE || checkpoints_ || progress_.step() == offered_step_)
    opened_ = actions_.now();
  barrier_.open(round_, phase == proto::COMPUTE && progress_.stage() == proto::Progress::RUNNING);
}

void Leader::conclude_survey() {
  auto layout = job_.agree();
  if (!layout) return;
  start_job(*layout);
  awaited_commit_ = 0;
  progress_.mutable_statistics()->set_load_us((actions_.now() - job_started_).count());
  actions_.commit({proto::Progress(), io::Payload::of(std::move(*layout))});
}

void Leader::conclude_step(const PartitionSet& left_out) {
  note_.Clear();
  const auto completed_at = barrier_.completed_at();
  const Time answered = completed_at ? *completed_at : actions_.now();
  auto stage = job_.update(note_, *progress_.mutable_totals());
  if (checkpoints_ && stage == proto::Progress::RUNNING && !barrier_.is_active())
    stage = proto::Progress::CONVERGED;
  stage = within_step_limit(stage, round_.step(), spec_.parameters().step_limit(),
                            spec_.parameters().app());
  progress_.set_step(round_.step());
  progress_.set_stage(stage);
  proto::JobStatistics& statistics = *progress_.mutable_statistics();
  const Time updated = actions_.now();
  statistics.set_steps_us(statistics.steps_us() +
                          (updated - std::exchange(opened_, updated)).count());
  statistics.set_update_us(statistics.update_us() + (updated - answered).count());
  statistics.set_partitions_left_out(statistics.partitions_left_out() + left_out.count());
  left_out.write_to(note_.mutable_left_out());
  if (note_.metrics_size() > 0 || has_news(note_)) keep_note();
  if (checkpoints_) {
    is_commit_requested_ |= job_.wants_commit();
    return;
  }
  if (hurried_commits_ > 0 && offered_step_ == committed_step_ &&
      state_bytes_ <= kMaxBytesInZooKeeper) {
    --hurried_commits_;
    ledger_ready_ = true;
  }
  const bool must_commit = spec_.settings().commit_each() || job_.wants_commit();
  if (!has_halted() && !must_commit) return;
  // A large last State that only finish() needs is not worth a file: the ending follows at once.
  if (must_commit || job_.shape().writes_parts || job_.state().size() <= kMaxBytesInZooKeeper)
    offer_snapshot();
  if (offered_step_ != committed_step_) awaited_commit_ = offered_step_;
}

// Takes no more events, and leaves a last sample.
void Leader::end() {
  if (!std::exchange(over_, true)) actions_.emit(sample_of(status()));
}

proto::JobStatus Leader::status() const {
  using proto::JobStatus;
  JobStatus status;
  barrier_.describe(status);
  *status.mutable_leader() = self_;
  status.set_epoch(round_.epoch());
  status.set_step(has_halted() ? progress_.step() : round_.step());
  status.set_committed_step(committed_step_);
  status.set_step_limit(spec_.parameters().step_limit());
  *status.mutable_statistics() = progress_.statistics();
  status.set_phase(round_.phase() == proto::SURVEY ? JobStatus::LOADING : JobStatus::STEPPING);
  if (has_halted()) status.set_phase(over_ ? JobStatus::FINISHING : JobStatus::WRITING);
  if (awaited_commit_ || (checkpoints_ && !barrier_.is_open())) status.set_wait(JobStatus::COMMIT);
  if (status.phase() == JobStatus::FINISHING) status.set_wait(JobStatus::MASTER);
  status.set_waited_us((actions_.now() - opened_).count());
  return status;
}

void Leader::update_statistics() {
  const proto::Usage usage = job_.take_usage();
  proto::JobStatistics& statistics = *progress_.mutable_statistics();
  statistics.set_master_rss_bytes(std::max(statistics.master_rss_bytes(), usage.rss_bytes()));
  statistics.set_spilled_bytes(statistics.spilled_bytes() + usage.spilled_bytes());
}

}  // namespace bsp::coord
