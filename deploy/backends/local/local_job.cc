// One launch of a job whose processes are this one's children.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>

#include "coordinator/control/publishing.h"
#include "coordinator/protocol/events_from_proto.h"
#include "deploy/backends/local/backend.h"
#include "deploy/backends/local/embedded_zookeeper.h"
#include "deploy/backends/local/job_processes.h"
#include "deploy/job/cleanup.h"
#include "deploy/job/job_folder.h"
#include "deploy/job/launch_context.h"
#include "deploy/job/run_client.h"
#include "deploy/job/saved_checkpoint.h"
#include "deploy/process/child.h"
#include "io/base/resources.h"
#include "runtime/process/address.h"
#include "runtime/process/process_log.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

using coord::Task;

constexpr Duration kOrderlyExitLimit = 50ms;
constexpr Duration kFrozenZooKeeperLimit = 20s;
constexpr Duration kPurgeInterval = 2s;
// With remote workers, so that the first steps do not wait for the standbys' start.
constexpr Duration kStandbyDelay = 100ms;

// The options of one of the job's processes on this machine, with its share of cores and memory.
runtime::ProcessOptions local_options(const JobRequest& request, const JobFolder& folder) {
  runtime::ProcessOptions options = request.process;
  options.job = folder.znode_name();
  options.run = folder.spec().value().run();
  options.zk = folder.read(JobFolder::kEnsemble).value();
  options.secret_file = folder.path(JobFolder::kSecret);
  options.job_folder = folder.path();
  options.launcher_socket = Child::kSocket;
  const bool is_alone = request.target.backend == kLocal;
  if (!options.host.empty() || !is_alone)
    options.host = runtime::choose_address(options.host, runtime::Ensemble::parse(options.zk));
  const uint32_t workers = is_alone ? std::max(request.workers, 1U) : 1;
  if (options.threads == 0) options.threads = std::max(1U, io::usable_cores() / workers);
  // One share is the leader's. A standby holds next to nothing.
  if (options.memory == 0) options.memory = io::usable_memory() / 4 * 3 / (workers + 1);
  return options;
}

// The command line that `bsp-run master` or `bsp-run worker` reads back into these options.
Command command_for(const Program& program, const runtime::ProcessOptions& options) {
  Command command = program.command(runtime::role_name(options.role));
  const auto add = [&command](const char* name, const auto& value) {
    command.arguments.push_back(fmt::format("--{}", name));
    command.arguments.push_back(fmt::format("{}", value));
  };
  add("job", options.job);
  add("run", options.run);
  add("zk", options.zk);
  add("secret-file", options.secret_file);
  add("threads", options.threads);
  add("memory", options.memory);
  if (!options.scratch.empty()) add("scratch", options.scratch);
  if (options.first_port != 0)
    add("ports", fmt::format("{}-{}", options.first_port, options.last_port));
  if (!options.host.empty()) add("host", options.host);
  add("launcher-socket", options.launcher_socket);
  add("job-folder", options.job_folder);
  if (options.shares > 0) {
    add("share", options.share);
    add("shares", options.shares);
  }
  return command;
}

class LocalJob {
 public:
  LocalJob(LaunchContext& context, const JobFolder& folder, const LocalBackend::Observer& observer,
           const RemoteWorkers::Factory& make_remote_workers)
      : context_(context),
        request_(context.request),
        folder_(folder),
        observer_(observer),
        remote_workers_(make_remote_workers
                            ? make_remote_workers(loop_, folder, remote_workers_hooks())
                            : nullptr) {
    context.open_feed(folder);
    client_.open_segment(segment_, "launcher");
  }

  // None if another secret holds the job's name.
  std::optional<Outcome> run() {
    const LaunchContext::StopListener stops(
        context_, loop_, [this](Outcome why) { supervisor_.stop(std::move(why)); });
    if (request_.deadline) supervisor_.stop_after(*request_.deadline);

    // A slot decides what the user leaves open.
    const runtime::ProcessOptions& workers = remote_workers_ ? request_.process : options_;
    event::Texts settled{{"zk", embedded_ ? "embedded" : options_.zk}};
    if (workers.threads != 0) settled.emplace_back("threads", std::to_string(workers.threads));
    if (workers.memory != 0) settled.emplace_back("memory", watch::size_text(workers.memory));
    if (request_.checkpoints.empty() &&
        client_.spec().checkpoints() != coord::work_folder(client_.spec()))
      settled.emplace_back("checkpoints",
                           std::filesystem::path(client_.spec().checkpoints()).parent_path());
    log(job_event(request_, client_.spec(), settled));
    watch_zookeeper();
    client_.run(supervise());
    return is_name_taken_ ? std::nullopt : outcome_;
  }

  void log(const coord::Event& event) {
    segment_.emit(event);
    const std::string line = runtime::event_line(event);
    on_event(coord::Event::parse(line).value(), line);
  }

  void end_processes() { processes_.kill_all(); }

 private:
  Task<> supervise() {
    if (embedded_) supervisor_.resize(Role::kZooKeeper, 1);
    supervisor_.resize(Role::kWorker, request_.workers);
    // With remote workers, one master is made ready, but joins only when a worker is on its way.
    supervisor_.resize(Role::kMaster, needs_masters_ ? request_.masters : 1);
    const auto on_error = [this](const std::exception_ptr& thrown) {
      supervisor_.end(Outcome::of(to_error(thrown)));
    };
    const coord::Fiber follower(follow_run(on_error), on_error);
    const Outcome outcome = co_await supervisor_.await_end();
    // The run's own outcome counts even if the job was being stopped.
    if (!outcome_) outcome_ = outcome;
    if (embedded_ || is_name_taken_) co_return;
    // A process that exits by itself ends its session, and so leaves no znode behind.
    co_await supervisor_.await_exits(Role::kWorker, kOrderlyExitLimit);
    co_await supervisor_.await_exits(Role::kMaster, kOrderlyExitLimit);
  }

  // With a secret of the user's own, processes that are started by hand find the job by its name.
  bool may_take_alias() const {
    return !embedded_ && request_.process.secret_file.empty() &&
           !folder_.has(JobFolder::kCommitted) && !folder_.has(JobFolder::kAlias);
  }

  Task<> follow_run(coord::Fiber::ErrorHandler on_error) {
    if (may_take_alias()) is_name_taken_ = co_await is_name_taken(client_);
    if (is_name_taken_) co_return supervisor_.end({});
    if (embedded_) co_await embedded_->await_database(loop_);
    const std::string from = folder_.has(JobFolder::kCommitted) ? "" : request_.from;
    co_await open_run(client_, request_.workers, from);
    is_open_ = true;
    context_.set_admitted();
    if (needs_masters_) processes_.release();
    const coord::Fiber scaler(follow_scale(), on_error);
    const coord::Fiber relay(follow_foreign_leaders(), std::move(on_error));
    const proto::Outcome stored_outcome = co_await coord::await_outcome(client_.znodes());
    Outcome outcome = from_stored(stored_outcome);
    if (auto& failure = outcome.failure; failure && failure->lost) {
      if (const event::Lost* lost = supervisor_.loss_of(failure->process.pid))
        failure->add_exit(*lost);
      outcome.message = failure->message();
    }
    if (outcome.status == Status::kCancelled) {
      log(event::Command{"cancel", "the user cancelled the job"});
      co_await coord::remove_state(client_.znodes());
    }
    outcome_ = outcome;
    supervisor_.end(std::move(outcome));
  }

  Task<> follow_scale() {
    for (uint32_t workers = request_.workers;;) {
      coord::Signal changed(loop_);
      const auto wanted = co_await coord::read_wanted_workers(client_.znodes(), &changed);
      if (wanted && std::exchange(workers, *wanted) != *wanted)
        log(event::Command{"scale", "the user asked for " + watch::count_text(workers, "worker")});
      if (wanted) supervisor_.resize(Role::kWorker, *wanted);
      co_await changed.wait();
    }
  }

  // A master that was started by hand has no socket to this launcher.
  Task<> follow_foreign_leaders() {
    for (bool is_fresh = false;; is_fresh = true) {
      coord::Signal changed(loop_);
      const coord::Reply node = co_await client_.znodes().get("status", &changed);
      auto status = coord::parse<proto::JobStatus>(node.data);
      status.set_interval_us(status.interval_us() +
                             client_.spec().settings().peer_timeout_us() / 3);
      if (is_fresh && status.has_leader() &&
          (status.leader().pid() != leader_ || status.leader().host() != runtime::host_name()) &&
          status.epoch() >= epoch_)
        log(event::Progress{coord::sample_of(status)});
      co_await changed.wait();
    }
  }

  void watch_zookeeper() {
    const Duration limit =
        embedded_ ? kFrozenZooKeeperLimit : Duration(request_.settings.give_up_us());
    zookeeper_deadline_.emplace(loop_, client_.zk(), limit, [this](const Error& error) {
      if (!embedded_ || std::exchange(has_killed_zookeeper_, true))
        return supervisor_.end(Outcome::of(error));
      for (const pid_t pid : supervisor_.pids(Role::kZooKeeper)) supervisor_.kill(pid);
      watch_zookeeper();
    });
  }

  void on_event(const coord::Event& event, std::string_view line) {
    if (const auto* leader = event.as<event::Leader>()) {
      leader_ = leader->process.pid;
      epoch_ = std::max(epoch_, leader->epoch);
    } else if (const auto* sample = event.as_sample()) {
      epoch_ = std::max(epoch_, sample->epoch);
    } else if (event.is<event::Committed>() && !std::exchange(has_committed_, true)) {
      folder_.write(JobFolder::kCommitted, "");
    }
    if (supervisor_.note_progress(event)) on_progress();
    context_.forward_event(event, line);
    if (observer_) observer_(event, supervisor_);
  }

  void on_progress() {
    has_killed_zookeeper_ = false;
    if (!embedded_ || loop_.now() < next_purge_) return;
    next_purge_ = loop_.now() + kPurgeInterval;
    client_.pool().run([this] { embedded_->purge(); }, [] {});
  }

  Command command(Role role, uint32_t index, bool is_first) const {
    if (role == Role::kZooKeeper) return embedded_->command();
    runtime::ProcessOptions options = options_;
    options.role = role == Role::kMaster ? proto::Member::MASTER : proto::Member::WORKER;
    if (role == Role::kWorker && is_first) {
      options.share = index;
      options.shares = request_.workers;
    }
    Command command = command_for(request_.program, options);
    if (remote_workers_) remote_workers_->set_environment(command);
    return command;
  }

  JobProcesses::Hooks hooks() {
    return {.supervisor = {.log = std::bind_front(&LocalJob::log, this),
                           .can_commit = [this] { return zookeeper_deadline_->is_connected(); },
                           .zookeeper_advice = [this] { return embedded_->advice(); }},
            .command = std::bind_front(&LocalJob::command, this),
            .event = std::bind_front(&LocalJob::on_event, this),
            .printed =
                [this](Role role, pid_t pid, std::string_view line) {
                  context_.client.printed(fmt::format("{} {}", name_of(role), pid), line);
                  add_to_log(role, pid, line);
                },
            .logged = std::bind_front(&LocalJob::add_to_log, this, Role::kWorker)};
  }

  RemoteWorkers::Hooks remote_workers_hooks() {
    return {.log = [this](const coord::Event& event) { log(event); },
            .needs_masters = std::bind_front(&LocalJob::set_needs_masters, this),
            .gave_up = [this](Outcome outcome) { supervisor_.end(std::move(outcome)); }};
  }

  void set_needs_masters(bool needs_masters) {
    if (std::exchange(needs_masters_, needs_masters) && needs_masters) return;
    standbys_.reset();
    supervisor_.resize(Role::kMaster, needs_masters ? 1 : 0);
    if (!needs_masters) return;
    if (is_open_) processes_.release();
    standbys_ = loop_.timer([this] { supervisor_.resize(Role::kMaster, request_.masters); });
    standbys_->start(kStandbyDelay);
  }

  void add_to_log(Role role, pid_t pid, std::string_view line) const {
    runtime::add_to_log(runtime::log_path(folder_.path(runtime::kLogFolder), name_of(role), pid),
                        line);
  }

  LaunchContext& context_;
  const JobRequest& request_;
  const JobFolder& folder_;
  const LocalBackend::Observer& observer_;
  const std::optional<EmbeddedZooKeeper> embedded_ = embed_if_needed(folder_);
  const runtime::ProcessOptions options_ = local_options(request_, folder_);
  io::UvLoop loop_;
  RunClient client_{loop_, folder_};
  runtime::EventLog segment_{-1};
  std::optional<coord::ZooKeeperDeadline> zookeeper_deadline_;
  std::unique_ptr<RemoteWorkers> remote_workers_;
  JobProcesses processes_{loop_, Duration(request_.settings.peer_timeout_us()), hooks(),
                          remote_workers_.get()};
  Supervisor& supervisor_ = processes_.supervisor();

  bool is_name_taken_ = false;
  bool is_open_ = false;  // The run exists.
  bool needs_masters_ = !remote_workers_ || request_.workers == 0;
  std::unique_ptr<io::Timer> standbys_;
  std::optional<Outcome> outcome_;
  pid_t leader_ = 0;
  int32_t epoch_ = 0;
  bool has_committed_ = false;
  bool has_killed_zookeeper_ = false;
  Time next_purge_{};
};

}  // namespace

std::optional<Outcome> LocalBackend::run_admitted(
    LaunchContext& context, const JobFolder& folder,
    const RemoteWorkers::Factory& remote_workers) const {
  std::optional<Outcome> ending;
  {
    LocalJob job(context, folder, observer_, remote_workers);
    ending = job.run();
    job.end_processes();
    if (ending) job.log(ending->to_event());
  }
  if (!ending) {
    folder.remove(JobFolder::kEnsemble);  // It has made no znode.
    discard_run(folder, context.client.warning);
    folder.choose_alias();
    context.client.notice(
        fmt::format("another secret holds the name {} in ZooKeeper, so there it is {}",
                    folder.job(), folder.znode_name()));
    return std::nullopt;
  }
  Outcome outcome = std::move(*ending);
  const JobRequest& request = context.request;
  const bool is_over = outcome.is_final();
  outcome = with_resume_advice(std::move(outcome));
  try {
    folder.set_outcome(outcome);
    remove_unneeded_files(folder.spec().value(), outcome.status, folder.is_unfinished(),
                          request.process.make_page);
    if (is_over && folder.has(JobFolder::kEmbedded))
      folder.remove(std::string(JobFolder::kEmbedded) + "/data");
    // Its folder may be lost like the last one, and then nobody could remove them.
    if (is_over && folder.has(JobFolder::kAlias) && !folder.has(JobFolder::kEmbedded))
      discard_znodes(folder, context.client.warning);
    if (outcome.status == Status::kDone) remove_orphaned_runs(request.output);
    if (is_over) forget_old_jobs(request.process.zk, context.client.warning);
  } catch (const Error& error) {
    // A full disk, say, must not hide why the job has ended.
    context.client.notice(error.what());
  }
  return outcome;
}

}  // namespace bsp::deploy
