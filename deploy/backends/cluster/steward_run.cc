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
#include "deploy/job/run_commands.h"
#include "deploy/job/saved_checkpoint.h"
#include "runtime/plan/planning.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

using coord::Event;
using coord::Task;

constexpr Duration kOrderlyExitLimit = 3s;
constexpr Duration kPulseReadInterval = 1s;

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
          {.log = std::bind_front(&StewardRun::log, this)}, std::bind_front(&StewardRun::on_event, this)) {}

Task<Outcome> StewardRun::run(const event::Job* job) {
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
  supervisor_.expect_workers(wanted.value_or(0));
  co_await publish_address();
  co_await set_deadline();
  spawn(close_at_end());
  spawn(expect_a_leader());
  const proto::Outcome stored_outcome = co_await coord::await_outcome(client_.znodes());
  const Outcome outcome = from_stored(stored_outcome);
  is_over_ = true;
  supervisor_.end(outcome);
  // Their last events are still on the way, and they may be writing to the folders.
  co_await supervisor_.await_exits(Role::kMaster, kOrderlyExitLimit);
  co_await supervisor_.await_exits(Role::kWorker, kOrderlyExitLimit);
  co_await clean_up(outcome);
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

Task<> StewardRun::set_deadline() {
  const coord::Reply node = co_await client_.znodes().get(kDeadlineNode);
  const Duration deadline(std::strtoll(node.data.c_str(), nullptr, 10));
  if (deadline == Duration()) co_return;
  const std::chrono::duration<double> age(runtime::unix_seconds() - client_.spec().started_at());
  supervisor_.stop_after(std::max(Duration(), deadline - std::chrono::round<Duration>(age)));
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

Task<> StewardRun::close_at_end() {
  const Outcome outcome = co_await supervisor_.await_end();
  if (!is_over_) co_await close(outcome);
}

// Gives the run that outcome, unless it has one.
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

Task<> StewardRun::clean_up(Outcome outcome) {
  const bool has_commits = co_await has_work(client_.znodes());
  has_nothing_to_resume_ = outcome.is_final() || !has_commits;
  segment_.emit(runtime::finished_event(outcome.status, outcome.message, outcome.failure));
  try {
    segment_.flush();
    segment_.close_segment();
    remove_shared_files(client_.spec());
    leave_files(client_.spec(), outcome.status, /*is_resumable=*/!has_nothing_to_resume_,
                options_.process.make_page);
  } catch (const Error& error) {
    // A full disk, say, must not hide why the job has ended.
    fmt::print(stderr, "bsp-run steward: {}\n", error.what());
  }
}

void StewardRun::on_request(const std::string& id, const StewardRequest& request) {
  if (!is_over_ && requests_seen_.insert(id).second) spawn(answer(id, request));
}

Task<> StewardRun::answer(std::string id, StewardRequest request) {
  Outcome outcome;
  try {
    outcome.message = co_await carry_out(std::move(request));
  } catch (...) {
    const Error error = to_error(std::current_exception());
    outcome = {error.status(), error.what()};
  }
  journal_.write(event::Answer{id, outcome.status, outcome.message});
}

Task<std::string> StewardRun::carry_out(StewardRequest request) {
  std::string answer;
  if (request.verb == StewardRequest::kScale) {
    co_await scale_run(client_, request.number);
    supervisor_.expect_workers(request.number);
    log(event::Command{"scale", "the user asked for " + watch::count_text(request.number, "worker")});
  } else if (request.verb == StewardRequest::kCancel) {
    log(event::Command{"cancel", "the user cancelled the job"});
    co_await cancel_run(client_);
  } else if (request.verb == StewardRequest::kStop) {
    supervisor_.stop({static_cast<Status>(request.number), request.text});
    co_await close_at_end();
  } else if (request.verb == StewardRequest::kStatus) {
    answer = newest_.job + newest_.commit + newest_.sample;
  } else if (request.verb == StewardRequest::kCheckpoint) {
    uint64_t step = 0;
    co_await save_checkpoint(client_, request.text, &step);
    answer = std::to_string(step);
  } else if (request.verb == StewardRequest::kStore) {
    answer = co_await StoreRelay::carry_out(client_, request.text);
  } else if (request.verb == StewardRequest::kCheckInput) {
    co_await check_input();
  } else {
    refuse("the cluster's bsp-run is too old to {}", request.verb);
  }
  co_return answer;
}

// A launcher that attaches may not see the input, and so cannot tell whether it has changed.
Task<> StewardRun::check_input() {
  const auto differs = std::make_shared<std::optional<std::string>>();
  const io::Callback plan_again = [differs, spec = client_.spec(), app = options_.app,
                                   parse = options_.parse] {
    runtime::Plugin plugin = runtime::Plugin::load(open_shared_files(spec));
    const JobRequest request = parse(plugin);
    redirect_scorer(app, plugin);
    const coord::JobSpec job_spec =
        runtime::plan_job(io::any_storage(), plugin, request.parameters, request.input);
    *differs = EarlierRun{spec}.difference(request, job_spec.spec.fingerprint());
  };
  co_await coord::offload(loop_, client_.pool(), plan_again);
  if (*differs) refuse_running(client_.spec().job(), **differs);
}

void StewardRun::on_event(const coord::Event& event, std::string_view line) {
  if (const auto* started = event.as<event::Started>()) return log(*started);
  supervisor_.note_progress(event);
  if (const auto* commit = event.as<event::Committed>(); commit != nullptr && commit->bytes)
    newest_.commit = line;
  if (event.as_sample() != nullptr) newest_.sample = line;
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

void StewardRun::log(const Event& event) {
  segment_.emit(event);
  journal_.write(event);
}

}  // namespace bsp::deploy
