#include "coordinator/control/leader_term.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/control/publishing.h"
#include "coordinator/control/run_admin.h"
#include "coordinator/protocol/events_from_proto.h"

namespace bsp::coord {

LeaderTerm::LeaderTerm(Membership& membership, LeaderLoop& leader_loop, Leadership leadership,
                       Duration job_age, io::Callback on_open)
    : membership_(membership),
      env_(membership.env()),
      loop_(env_.control.loop),
      znodes_(membership.znodes()),
      leader_loop_(leader_loop),
      leadership_(std::move(leadership)),
      job_age_(job_age),
      on_open_(std::move(on_open)),
      fence_(znodes_, leadership_.epoch),
      commit_log_(membership, fence_),
      heartbeats_(membership, leader_loop.address(),
                  std::bind_front(&LeaderLoop::drop, &leader_loop)),
      reporter_(env_, leader_loop, heartbeats_, job_age),
      work_(loop_),
      ended_(loop_) {
  spawn(lead());
}

void LeaderTerm::spawn(Task<> task) {
  fibers_.emplace_back(std::move(task), [this](const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Deposed&) {
      end(End::kDeposed);
    } catch (...) {
      // Errors after the term's end are expected, as a successor may have removed anything.
      if (end_) return;
      const Error error = to_error(thrown);
      // What has failed may be the fence itself, and then there is no way to record an outcome.
      if (fence_.is_broken()) return env_.exit(error);
      spawn(close(Failure::of(error)));
    }
  });
}

Task<LeaderTerm::End> LeaderTerm::await_end() {
  co_await ended_.wait();
  co_return *end_;
}

void LeaderTerm::end(End end) {
  if (!end_) end_ = end;
  ended_.notify();
}

void LeaderTerm::stop() {
  stop_requested_ = true;
  if (!open_) return;
  const auto stopped = io::relay(loop_, lifetime_, [this] {
    leader_stopped_ = true;
    work_.notify();
  });
  leader_loop_.post([stopped](Leader& leader) { leader.on_stop(stopped); });
}

Task<> LeaderTerm::lead() {
  co_await fence_.acquire();
  spawn(write_pulses());
  const auto unfinished = co_await commit_log_.recover_ending();
  if (unfinished) {
    const bool completed = co_await complete(*unfinished);
    if (completed) co_return;
    co_await commit_log_.drop("ending");
  }
  co_await begin_stepping();
  spawn(watch_commit_requests());
  co_await commit_log_.remove_orphans();
  co_await commit_steps();
  if (requests_.failure) co_return co_await close(*requests_.failure);
  if (!requests_.ending) co_return co_await step_down(End::kStopped);
  co_await commit_log_.commit_ending(*requests_.ending);
  if (requests_.last_step) commit_log_.announce(*requests_.last_step);
  const bool completed = co_await complete(*requests_.ending);
  if (!completed)
    throw Error(Status::kUnavailable,
                "the staged output has vanished from " + requests_.ending->folder());
}

Task<> LeaderTerm::begin_stepping() {
  membership_.require_input_plan();
  NewestCommits recovered = co_await commit_log_.recover();
  recovered.failovers = leadership_.record.failovers();
  recovered.job_age = job_age_;
  env_.step = recovered.newest ? recovered.newest->progress.step() : 0;
  env_.events.emit(event::Leader{epoch().value(), process_of(env_.member), env_.step.load(),
                                 leadership_.record.reason()});

  const auto on_control_loop = [this](auto function) {
    return io::relay(loop_, lifetime_, function);
  };
  const auto request = on_control_loop([this](const std::function<void(LeaderRequests&)>& change) {
    change(requests_);
    if (requests_.failure) leader_stopped_ = true;
    work_.notify();
  });
  leader_loop_.begin_term(epoch(), std::move(recovered), request);

  const io::Callback open = on_control_loop([this] {
    open_ = true;
    on_open_();
    reporter_.start();
    spawn(watch_workers());  // None can come earlier, and the app's init or finish may take long.
    if (stop_requested_) stop();
  });
  leader_loop_.post([open](Leader&) { open(); });
}

// Commits each step that the Leader offers, until the output is staged or the Leader has stopped.
Task<> LeaderTerm::commit_steps() {
  while (!requests_.commits.empty() || !(requests_.ending || leader_stopped_)) {
    if (requests_.commits.empty()) {
      if (requests_.damaged_step) {
        co_await discard_damaged_step();
      } else {
        co_await work_.wait();
      }
      continue;
    }
    const Time began = loop_.now();
    const uint64_t step = requests_.commits.front().progress.step();
    reporter_.set_commit_began(began);
    const CommitLog::Cost cost = co_await commit_log_.commit(std::move(requests_.commits.front()));
    reporter_.set_commit_began(std::nullopt);
    requests_.commits.pop_front();
    leader_loop_.post([step, cost](Leader& leader) { leader.on_committed(Step(step), cost.busy); });

    // Pause before asking for the next step. An urgent commit comes unasked and ends the pause.
    if (!requests_.commits.empty() || requests_.damaged_step || requests_.ending || leader_stopped_)
      continue;
    work_.reset();
    const bool cut_short = co_await work_.wait_for(began + cost.interval - loop_.now());
    if (!cut_short) leader_loop_.post([](Leader& leader) { leader.on_commit_log_ready(); });
  }
}

Task<> LeaderTerm::discard_damaged_step() {
  const std::string name = step_znode(std::exchange(requests_.damaged_step, std::nullopt)->value());
  co_await commit_log_.drop_damaged(name);
  const NewestCommits recovered = co_await commit_log_.recover();
  leader_loop_.post([newest = recovered.newest](Leader& leader) {
    leader.on_commit_discarded(newest);
    leader.on_commit_log_ready();
  });
}

Task<> LeaderTerm::watch_commit_requests() {
  for (;;) {
    Signal changed(loop_);
    const Reply request = co_await znodes_.get(kCommitRequest, &changed);
    if (request.ok()) {
      Signal granted(loop_);
      const io::Lifetime lifetime;
      const io::Callback grant = io::relay(loop_, lifetime, [&granted] { granted.notify(); });
      leader_loop_.post([grant](Leader& leader) { leader.on_commit_requested(grant); });
      co_await granted.wait();
      const auto remove = ops(Op::remove(kCommitRequest));
      co_await znodes_.write_with_retry(remove);
    }
    co_await changed.wait();
  }
}

Task<> LeaderTerm::step_down(End why) {
  proto::LeaderRecord vacant;
  vacant.set_failovers(leadership_.record.failovers() + (why == End::kResigned ? 1 : 0));
  const auto vacate = ops(Op::set("leader", vacant.SerializeAsString()));
  co_await fence_.write(vacate);
  end(why);
}

// Each write moves the pulse, by which standbys see that the leader lives.
Task<> LeaderTerm::write_pulses() {
  const Duration step_timeout(membership_.spec().settings().step_timeout_us());
  const auto on_pong = io::relay(loop_, lifetime_, [this] { step_timeout_watchdog_.reset(); });
  for (;;) {
    co_await sleep(loop_, membership_.peer_timeout() / 3);
    if (open_ && step_timeout > Duration() && !step_timeout_watchdog_) {
      step_timeout_watchdog_.emplace(loop_, step_timeout, [this, step_timeout] {
        spawn(
            close({Status::kFailed,
                   fmt::format(
                       "the app's code on the master has run for longer than --step-timeout ({} s)",
                       to_seconds(step_timeout)),
                   ErrorKind::kStepTimeout}));
      });
    }
    leader_loop_.post([on_pong](Leader&) { on_pong(); });
    const auto report = ops(Op::set("status", reporter_.status_for_znode().SerializeAsString()));
    co_await fence_.write(report);
  }
}

// Whether there are workers that we do not reach, and another master that might.
Task<bool> LeaderTerm::is_cut_off() {
  const std::vector<std::string> members = co_await znodes_.list("members");
  const auto count = [&](std::string_view role) {
    return std::ranges::count_if(members,
                                 [role](const std::string& id) { return id.starts_with(role); });
  };
  co_return count("worker") > 0 && count("master") > 1 && heartbeats_.workers() == 0;
}

// Resigns if it is cut off from the workers, and fails the job if none comes for too long.
Task<> LeaderTerm::watch_workers() {
  // One suspicion is not enough: a worker may be just connecting, or the only one may be frozen.
  int suspicions = 0;
  Duration without_workers{};
  while (!requests_.ending) {
    if (heartbeats_.workers() > 0) {
      suspicions = 0;
      without_workers = {};
      co_await heartbeats_.changed().wait();
      continue;
    }
    if (without_workers == Duration() && heartbeats_.recent_silences() > 1) suspicions = 1;
    const bool cut_off = co_await is_cut_off();
    suspicions = cut_off ? suspicions + 1 : 0;
    if (suspicions > (heartbeats_.recent_silences() > 1 ? 1 : 2)) {
      env_.events.emit(event::Resigned{epoch().value(), "reaches no worker"});
      co_return co_await step_down(End::kResigned);
    }
    const std::optional<uint32_t> wanted = co_await read_wanted_workers(znodes_, nullptr);
    if (wanted == 0) without_workers = {};
    if (without_workers >= membership_.give_up_after()) {
      throw Error(Status::kUnavailable, "no worker has reached the leader for {} s",
                  to_seconds(without_workers));
    }
    const Duration pause = membership_.peer_timeout() / 2;
    const bool changed = co_await heartbeats_.changed().wait_for(pause);
    if (!changed) without_workers += pause;
  }
}

// Any successor can take this up again at any point. The outcome comes last, so whoever sees it
// knows that nothing is left to do.
Task<bool> LeaderTerm::complete(proto::Ending ending) {
  const auto published = std::make_shared<bool>();
  const io::Callback move_files = [published, &storage = env_.storage,
                                   output = membership_.spec().output(), ending, epoch = epoch()] {
    *published = publish(storage, output, ending, epoch);
  };
  co_await offload(loop_, env_.control.pool, move_files);
  if (!*published) co_return false;
  co_await run_completion_hook(ending);
  co_await commit_log_.drop_state();
  // It needs no fence: once the steps are gone, no master goes back to them.
  co_await remove_store(znodes_);
  const io::Callback remove_files = [&storage = env_.storage, spec = membership_.spec()] {
    remove_run_files(storage, spec);
  };
  co_await offload(loop_, env_.control.pool, remove_files);
  const Failure done{Status::kDone, ending.summary()};
  co_await close(done);
  co_return true;
}

Task<> LeaderTerm::run_completion_hook(proto::Ending ending) {
  if (membership_.lacks_input_plan()) {
    // The layout is dropped after the hook has returned, and the plan's file after that.
    const bool is_due = co_await znodes_.exists("layout");
    if (!is_due) co_return;
    membership_.require_input_plan();
  }
  Signal returned(loop_);
  std::optional<Error> failure;
  const io::Lifetime lifetime;
  leader_loop_.complete(std::move(ending),
                        io::relay(loop_, lifetime, [&](std::optional<Error> error) {
                          failure = std::move(error);
                          returned.notify();
                        }));
  const Duration limit(membership_.spec().settings().step_timeout_us());
  if (limit == Duration()) {
    co_await returned.wait();
  } else if (const bool in_time = co_await returned.wait_for(limit); !in_time) {
    failure.emplace(Status::kFailed, "it has run for longer than --step-timeout",
                    ErrorKind::kStepTimeout);
  }
  if (!failure) co_return;
  throw Error(
      Status::kFailed,
      fmt::format("the output is complete, but the app's completed() failed: {}", failure->what()),
      failure->kind());
}

Task<> LeaderTerm::close(Failure outcome) {
  std::vector<Op> changes = ops_to_close_run(leadership_, outcome);
  if (outcome.status == Status::kDone)
    std::ranges::move(commit_log_.ops_to_remove("ending"), std::back_inserter(changes));
  co_await fence_.write(std::move(changes));
}

}  // namespace bsp::coord
