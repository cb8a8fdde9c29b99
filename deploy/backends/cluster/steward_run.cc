#include "deploy/backends/cluster/steward_run.h"

#include <fmt/core.h>

#include "coordinator/control/publishing.h"
#include "coordinator/control/run_admin.h"
#include "deploy/backends/cluster/cluster_admission.h"
#include "deploy/backends/cluster/shared_files.h"
#include "deploy/job/admission.h"
#include "deploy/job/cleanup.h"
#include "deploy/job/job_feed.h"
#include "runtime/process/steward_link.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

using coord::Event;
using coord::Task;
using proto::Member;

constexpr Duration kLastCommitLimit = 20s;
constexpr Duration kOrderlyExitLimit = 3s;
constexpr Duration kPulseReadInterval = 1s;
// For workers, more than the leader needs to pin the deaths on one partition, which says more.
constexpr uint32_t kMostLosses = 6;
constexpr uint32_t kLossesForEachWorker = 3;

}  // namespace

StewardRun::StewardRun(io::UvLoop& loop, RunClient& client, const StewardOptions& options,
                       const std::string& address, Journal& journal)
    : loop_(loop),
      client_(client),
      options_(options),
      journal_(journal),
      member_links_(
          loop,
          {client.secret().link_key(client.spec().run()), address, options.process.first_port,
           options.process.last_port},
          {.heard = [this](const auto& event, auto line) { hear(event, line); },
           .lost = [this](const auto& member, const auto& words) { on_lost(member, words); },
           .left = [this] { std::ranges::for_each(awaiting_exits_, &coord::Signal::notify); }}) {}

Task<Outcome> StewardRun::see_through(const event::Job* job) {
  const bool ours = co_await is_ours();
  if (!ours) co_return Outcome{Status::kCancelled, "a later command has taken the job's place"};
  segment_.open_segment(io::any_storage(),
                        runtime::segment_path(coord::work_folder(client_.spec()),
                                              "steward-" + io::to_hex(io::random_bytes(6))));
  if (job != nullptr) {
    newest_.job = runtime::event_line(*job);
    log(*job);
  }
  const auto wanted = co_await coord::read_wanted_workers(client_.znodes(), nullptr);
  wanted_workers_ = wanted.value_or(0);
  co_await publish_address();
  spawn(keep_deadline());
  spawn(expect_a_leader());
  const proto::Outcome stored_outcome = co_await coord::await_outcome(client_.znodes());
  is_over_ = true;
  // Their last events are still on the way, and they may be writing to the folders.
  co_await await_exits(Member::MASTER, kOrderlyExitLimit);
  co_await await_exits(Member::WORKER, kOrderlyExitLimit);
  const Outcome outcome = from_stored(stored_outcome);
  co_await tidy_up(outcome);
  co_return outcome;
}

void StewardRun::spawn(Task<> task) {
  fibers_.emplace_back(std::move(task), [](const std::exception_ptr& thrown) {
    fmt::print(stderr, "bsp-run steward: {}\n", to_error(thrown).what());
  });
}

// Each submission that opens a run gives its spec a new time.
Task<bool> StewardRun::is_ours() {
  const coord::Reply spec = co_await client_.znodes().get("spec");
  co_return spec.ok() &&
      coord::parse<proto::Spec>(spec.data).started_at() == client_.spec().started_at();
}

Task<> StewardRun::publish_address() {
  const proto::Address& address = member_links_.address();
  co_await put_znode(client_.znodes(), runtime::kStewardNode, address.SerializeAsString());
  log(event::Started{"steward", {getpid(), runtime::host_name()}, address.host()});
}

Task<> StewardRun::keep_deadline() {
  const coord::Reply node = co_await client_.znodes().get(kDeadlineNode);
  const Duration deadline(std::strtoll(node.data.c_str(), nullptr, 10));
  if (deadline == Duration()) co_return;
  const std::chrono::duration<double> age(runtime::unix_seconds() - client_.spec().started_at());
  co_await coord::sleep(loop_, std::max(Duration(), deadline - std::chrono::round<Duration>(age)));
  const Outcome overdue{Status::kUnavailable, "stopped at the --deadline"};
  co_await stop(overdue);
}

// Workers that find no leader are only replaced, so somebody must end such a job.
Task<> StewardRun::expect_a_leader() {
  const Duration limit(client_.spec().settings().give_up_us());
  for (bool has_beaten = true; has_beaten;) {
    co_await coord::sleep(loop_, kPulseReadInterval);
    coord::Signal beat(loop_);
    co_await client_.znodes().get("pulse", &beat);
    has_beaten = co_await beat.wait_for(limit);
  }
  const Outcome leaderless{Status::kUnavailable,
                           fmt::format("no master has led the job for {} s", to_seconds(limit))};
  co_await close(leaderless);
}

Task<> StewardRun::await_exits(Member::Role role, Duration limit) {
  coord::Signal left(loop_);
  const auto place = awaiting_exits_.insert(awaiting_exits_.end(), &left);
  const Time began = loop_.now();
  const auto rest = [&] { return std::max(began, last_saving_) + limit - loop_.now(); };
  while (member_links_.count(role) > 0 && rest() > Duration()) co_await left.wait_for(rest());
  awaiting_exits_.erase(place);
}

Task<> StewardRun::stop(Outcome outcome) {
  log(event::Command{"stop", outcome.message});
  member_links_.stop_masters();
  co_await await_exits(Member::MASTER, kLastCommitLimit);
  co_await close(std::move(outcome));
}

// Gives the run that stored outcome, unless it has one.
Task<> StewardRun::close(Outcome outcome) {
  coord::Znodes& run = client_.znodes();
  for (;;) {
    const coord::Reply leader = co_await run.get("leader");
    const bool has_outcome = co_await run.exists("outcome");
    const bool ours = co_await is_ours();
    if (!leader.ok() || has_outcome || !ours) co_return;
    const coord::Leadership current{leader.version, coord::parse<proto::LeaderRecord>(leader.data)};
    const auto stored_outcome =
        outcome.failure.value_or(coord::Failure{outcome.status, outcome.message});
    co_await run.write(coord::ops_to_close_run(current, stored_outcome));
  }
}

Task<> StewardRun::tidy_up(Outcome outcome) {
  const bool has_commits = co_await has_work(client_.znodes());
  leaves_nothing_ = outcome.is_final() || !has_commits;
  segment_.emit(runtime::finished_event(outcome.status, outcome.message, outcome.failure));
  try {
    segment_.flush();
    segment_.close_segment();
    remove_shared_files(client_.spec());
    leave_files(client_.spec(), outcome.status, /*is_resumable=*/!leaves_nothing_,
                options_.process.make_page);
  } catch (const Error& error) {
    // A full disk, say, must not hide why the job has ended.
    fmt::print(stderr, "bsp-run steward: {}\n", error.what());
  }
}

void StewardRun::hear(const coord::Event& event, std::string_view line) {
  if (const auto* started = event.as<event::Started>()) return log(*started);
  if (event.is<event::Saving>()) last_saving_ = loop_.now();
  const auto reach = [this](auto& furthest, uint64_t step, uint32_t answered) {
    if (std::pair(step, answered) <= furthest) return;
    furthest = {step, answered};
    losses_.clear();
  };
  // After a rollback, new commits lie behind the furthest step.
  if (const auto* commit = event.as<event::Committed>()) {
    reach(committed_, commit->step, 0);
    if (commit->bytes) newest_.commit = line;
  } else if (const auto* sample = event.as_sample()) {
    reach(progress_, sample->step, sample->answered);
    newest_.sample = line;
  }
  const auto* progress = event.as<event::Progress>();
  progress != nullptr ? pass_on_progress(*progress, event.time(), line.size())
                      : journal_.write(line);
}

// Seldom enough for a cluster's log store, which keeps all of the journal.
void StewardRun::pass_on_progress(event::Progress progress, double time, size_t bytes) {
  constexpr size_t kBytesPerSecond = 4096;
  if (loop_.now() < next_progress_at_) return;
  const Duration pause = 1s * (1 + bytes / kBytesPerSecond);
  next_progress_at_ = loop_.now() + pause;
  progress.interval_seconds += to_seconds(pause);
  journal_.write(Event(std::move(progress)).to_line(time));
}

void StewardRun::on_lost(const Member& member, const std::optional<event::Exiting>& last_words) {
  const bool was_asked = last_words && last_words->cause.empty();
  const bool is_spare =
      member.role() == Member::WORKER && member_links_.count(Member::WORKER) >= wanted_workers_;
  if (is_over_ || (was_asked && is_spare)) return;
  event::Lost lost{runtime::role_name(member.role()), {member.pid(), member.host()}, "died"};
  if (last_words) {
    lost.cause = was_asked ? "was asked to leave" : "ended: " + last_words->cause;
    lost.status = static_cast<int>(last_words->status);
    lost.kind = last_words->kind;
  }
  log(lost);
  if (was_asked) return;
  if (last_words && last_words->status == Status::kBadInput)
    return spawn(close(Outcome::of(coord::Failure::of(Status::kBadInput, lost))));
  if (losses_.empty()) first_loss_ = lost;
  const uint32_t places = member.role() == Member::WORKER ? wanted_workers_ : 0;
  if (++losses_[member.role()] < kMostLosses + kLossesForEachWorker * places) return;
  spawn(close(Outcome::of(coord::Failure::of_crash_loop(Status::kFailed, first_loss_))));
}

void StewardRun::log(const Event& event) {
  segment_.emit(event);
  journal_.write(event);
}

}  // namespace bsp::deploy
