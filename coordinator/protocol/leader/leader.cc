#include "coordinator/protocol/leader/leader.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "coordinator/protocol/events_from_proto.h"

namespace bsp::coord {
namespace {

using proto::Message;

constexpr const char* kPeersUnreachable = "workers do not reach each other";

proto::Round round_before_all(Epoch epoch) {
  proto::Round round;
  round.set_epoch(epoch.value());
  return round;
}

}  // namespace

Leader::Leader(const proto::Spec& spec, Epoch epoch, const proto::Member& self, MasterApp& app,
               LeaderActions& actions)
    : self_(self),
      context_{spec, app, actions, app.shape(), round_before_all(epoch)},
      peers_(context_, self.host()),
      routes_(context_, peers_, std::bind_front(&Leader::receive, this)) {
  const LeaderParts parts{context_, peers_, routes_, assignment_, barrier_, progress_, commits_};
  recovery_ =
      context_.shape.is_stateful ? make_rollback_recovery(parts) : make_recompute_recovery(parts);
}

template <class Handle>
void Leader::react(Handle handle) {
  if (has_ended_) return;
  try {
    handle();
    if (!has_ended_) advance();
  } catch (FatalError& error) {
    on_fatal_error(std::move(error.failure));
  } catch (const Error& error) {
    fail(Failure::of(error));
  }
}

void Leader::on_fatal_error(Failure failure) {
  if (failure.lost && context_.round.phase() == proto::COMPUTE && !assignment_.is_pinned() &&
      context_.app.skip_crashing_work(failure))
    return react([this] { barrier_.redo({LostWork::Extent::kRound}); });
  // State is whole, and whoever resumes or debugs the job starts from it.
  try {
    recovery_->commit_now();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first cause is the one to tell.
  }
  fail(failure);
}

void Leader::on_start(const NewestCommits& recovered) {
  react([&] {
    progress_.begin_term(recovered);
    start_from(recovered.newest.value_or(CommitData()));
    if (recovered.failovers > 0) commits_.on_failure();
    if (recovered.layout || !context_.shape.has_input) start_app(recovered.layout);
  });
}

void Leader::start_from(const CommitData& newest_commit) {
  commits_.start_from(newest_commit.step());
  recovery_->start_from(newest_commit);
}

void Leader::start_app(io::Payload layout) {
  if (!progress_.start_app(std::move(layout))) commits_.discard(progress_.step());
}

void Leader::on_message(WorkerId from, const Message& message, const io::Payload& payload) {
  react([&] { receive(from, message, payload); });
}

void Leader::receive(WorkerId from, const Message& message, const io::Payload& payload) {
  if (!message.has_join() && !assignment_.workers().contains(from)) return;
  if (message.has_usage()) {
    timings_.add(from, message.usage());
    progress_.add_worker_usage(message.usage());
  }
  if (message.has_join()) return add_worker(from, message.join());
  recovery_->on_message(from, message, payload);
  if (message.has_holdings()) {
    if (assignment_.on_holdings(from, message.holdings())) barrier_.reassign();
    return;
  }
  // Late answers are normal: backups overtake, and rounds close.
  if (barrier_.is_open() && same_round(message.round(), context_.round))
    receive_in_round(from, message, payload);
}

void Leader::receive_in_round(WorkerId from, const Message& message, const io::Payload& payload) {
  for (const auto& route : routes_) route->on_message(from, message, payload);
  if (message.has_result()) return barrier_.on_result(from, message.result(), payload);
  if (message.has_failure())
    return recovery_->recover(barrier_.on_failure(from, message.failure()));
  if (message.has_need_state()) {
    Message reply;
    compose(reply, context_.round, &Message::mutable_state);
    return routes_.send(from, reply, context_.app.state());
  }
  const auto is_given_up = [&](const auto& route) {
    return route->has_given_up(message.stalled());
  };
  if (message.has_stalled() && std::ranges::none_of(routes_, is_given_up)) {
    context_.actions.emit(event::Stalled{assignment_.process(from), context_.round.step()});
    peers_.suspend();
    recovery_->recover({LostWork::Extent::kRound, kPeersUnreachable});
  }
}

void Leader::add_worker(WorkerId id, const proto::Join& join) {
  peers_.add(id, join);
  assignment_.add(id, join);
  barrier_.on_joined(id);
  if (barrier_.is_open() && context_.round.keeps_arrays() && !join.has_address())
    return recovery_->recover({LostWork::Extent::kRound, kPeersUnreachable});
  barrier_.reassign();
}

void Leader::on_lost(WorkerId worker, const WorkerLoss& loss) {
  react([&] {
    recovery_->on_worker_lost(worker);
    if (assignment_.workers().contains(worker)) remove_worker(worker, loss);
  });
}

void Leader::remove_worker(WorkerId id, const WorkerLoss& loss) {
  const bool was_leaving = assignment_.is_leaving(id);
  const bool had_share = !assignment_.share(id).empty();
  const Failure failure{.cause = was_leaving ? "left" : loss.cause,
                        .role = "worker",
                        .process = assignment_.process(id),
                        .lost = true,
                        .silent = loss.silent && !was_leaving,
                        .crashed_in = loss.crashed_in};
  if (!was_leaving) progress_.count_lost_worker();
  context_.actions.emit(event::Dropped{
      failure.process, context_.round.step(), barrier_.owed_by(id).to_string(), failure.cause,
      assignment_.workers().at(id).lease.to_string(), failure.silent});
  timings_.remove(id);
  peers_.remove(id);
  assignment_.remove(id, failure.cause);
  // One that was told to leave may have been killed for being slow about it.
  barrier_.on_lost(id, failure, /*is_blameless=*/was_leaving);
  if (had_share) return recovery_->recover({LostWork::Extent::kPartitions, failure.first_cause()});
  barrier_.reassign();
}

void Leader::on_wake() {
  react([&] {
    barrier_.on_wake();
    recovery_->commit_if_due();
  });
}

void Leader::on_commit_log_ready() {
  commits_.set_log_ready();
  react([&] { recovery_->commit_if_due(); });
}

void Leader::on_committed(Step step, Duration busy) {
  // With no round open, the job has stood still for it. The layout's commit belongs to loading.
  progress_.add_commit_time(step > Step() && !barrier_.is_open() ? progress_.restart_wait() : busy);
  commits_.on_committed(step);
  react([] {});
}

void Leader::on_commit_discarded(std::optional<CommitData> newest) {
  react([&] {
    const CommitData commit = std::move(newest).value_or(CommitData());
    start_from(commit);
    progress_.roll_back_to(commit, "a checkpoint is damaged or gone");
    if (!progress_.has_its_files()) commits_.discard(progress_.step());
  });
}

void Leader::on_commit_requested(io::Callback on_granted) {
  on_granted_ = std::move(on_granted);
  requested_step_ = progress_.step();
  react([&] {
    if (!progress_.has_halted()) recovery_->commit_now();
  });
}

void Leader::on_stop(io::Callback on_stopped) {
  on_stopped_ = std::move(on_stopped);
  if (!has_ended_ && !recovery_->can_stop()) return;
  react([&] {
    recovery_->commit_now();
    end();
  });
  stop();
}

void Leader::advance() {
  if (barrier_.is_complete()) close_round();
  recovery_->after_event();
  if (on_granted_ && commits_.committed() >= requested_step_) std::exchange(on_granted_, nullptr)();
  if (!barrier_.is_open() && !commits_.holds_up_steps()) open_next_round();
  if (on_stopped_ && !has_ended_ && recovery_->can_stop()) stop();
}

void Leader::close_round() {
  const PartitionSet left_out = barrier_.close();
  if (context_.round.phase() == proto::COMPUTE) {
    const auto completed_at = barrier_.completed_at();
    progress_.finish_step(completed_at ? *completed_at : context_.actions.now(),
                          barrier_.all_voted_to_halt(), left_out);
    recovery_->after_step();
  } else if (context_.round.phase() == proto::SURVEY) {
    auto agreed = context_.app.merge_surveys();
    if (!agreed) return;
    const io::Payload layout = io::Payload::of(std::move(*agreed));
    start_app(layout);
    progress_.finish_loading();
    commits_.commit_layout(layout);
  }
}

void Leader::open_next_round() {
  if (!progress_.has_started()) return open_round(proto::SURVEY);
  const Recovery::Next next = recovery_->next();
  if (next == Recovery::Next::kWait) return;
  if (next == Recovery::Next::kSaveRound) return open_round(proto::SAVE);
  if (progress_.has_halted())
    return progress_.has_parts_to_write() ? open_round(proto::WRITE) : publish();
  open_round(proto::COMPUTE);
  // Only now, so that the workers compute while State is encoded.
  recovery_->commit_if_due();
}

void Leader::open_round(proto::Phase phase) {
  proto::Round& round = context_.round;
  const Step step = phase == proto::SURVEY ? Step() : progress_.step() + 1;
  round.set_attempt(step == context_.step() ? round.attempt() + 1 : 0);
  round.set_step(step.value());
  round.set_phase(phase);
  recovery_->before_round();
  // A step that no commit has held up begins where the last one ended.
  if (phase != proto::COMPUTE || progress_.step() == commits_.offered()) progress_.restart_wait();
  barrier_.open(/*may_leave_out=*/phase == proto::COMPUTE &&
                progress_.record().stage() == proto::Progress::RUNNING);
}

void Leader::publish() {
  progress_.add_master_usage();
  end();
  const bool is_committed = progress_.step() == commits_.committed();
  context_.actions.publish(
      context_.app.stage_output(progress_.record(), Epoch(context_.round.epoch())),
      is_committed ? std::nullopt : std::optional(progress_.record()));
}

// Takes no more events, and leaves a last sample.
void Leader::end() {
  if (!std::exchange(has_ended_, true)) context_.actions.emit(sample_of(status()));
}

void Leader::fail(const Failure& failure) {
  end();
  context_.actions.fail(failure);
}

void Leader::stop() {
  end();
  std::exchange(on_stopped_, nullptr)();
}

proto::JobStatus Leader::status() const {
  using proto::JobStatus;
  JobStatus status;
  assignment_.describe(status);
  barrier_.describe(status);
  timings_.describe(status);
  for (JobStatus::Partition& slow : *status.mutable_slowest())
    slow.set_description(context_.app.describe(slow.number()));
  *status.mutable_leader() = self_;
  status.set_epoch(context_.round.epoch());
  status.set_step((progress_.has_halted() ? progress_.step() : context_.step()).value());
  status.set_committed_step(commits_.committed().value());
  status.set_step_limit(context_.spec.parameters().step_limit());
  *status.mutable_statistics() = progress_.record().statistics();
  status.set_phase(context_.round.phase() == proto::SURVEY ? JobStatus::LOADING
                                                           : JobStatus::STEPPING);
  if (progress_.has_halted())
    status.set_phase(has_ended_ ? JobStatus::FINISHING : JobStatus::WRITING);
  if (!barrier_.is_open()) status.set_wait(JobStatus::COMMIT);
  if (status.phase() == JobStatus::FINISHING) status.set_wait(JobStatus::MASTER);
  status.set_waited_us((context_.actions.now() - progress_.waiting_since()).count());
  return status;
}

}  // namespace bsp::coord
