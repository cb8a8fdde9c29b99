#include "deploy/backends/cluster/steward.h"

#include <fmt/core.h>
#include <unistd.h>

#include <list>
#include <set>

#include "coordinator/control/run_admin.h"
#include "deploy/backends/cluster/earlier_runs.h"
#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/cluster/member_links.h"
#include "deploy/backends/cluster/shared_files.h"
#include "deploy/backends/cluster/ticket.h"
#include "deploy/job/apps.h"
#include "deploy/job/cleanup.h"
#include "deploy/job/job_feed.h"
#include "deploy/job/path_checks.h"
#include "deploy/job/run_commands.h"
#include "deploy/job/saved_checkpoint.h"
#include "io/storage/location.h"
#include "runtime/plan/planning.h"
#include "runtime/process/address.h"
#include "runtime/process/steward_link.h"
#include "runtime/telemetry/event_lines.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

using coord::Task;

constexpr Duration kSlowConnection = 2s;
constexpr Duration kOrderlyExitLimit = 3s;
constexpr Duration kPulseReadInterval = 1s;
// The znode of a run that holds its --deadline, in microseconds from the spec's time.
constexpr char kDeadlineNode[] = "deadline";

void print_error(std::string_view text) { fmt::print(stderr, "bsp-run steward: {}\n", text); }

Task<> put_znode(coord::Znodes& run, std::string name, std::string data) {
  const auto create = coord::ops(coord::Op::create(name));
  const auto set = coord::ops(coord::Op::set(name, data));
  co_await run.write_with_retry(create);
  co_await run.write_with_retry(set);
}

// The user's own machine may well have what the cluster lacks, so the error says whose it is.
template <class Work>
auto in_cluster(std::string_view preface, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.status(), "{}{}", preface, error.what());
  }
}

// What a steward does once its run has been admitted: it passes events on, carries out requests,
// stores the outcome that the supervisor decides, and cleans up.
class StewardRun {
 public:
  StewardRun(io::UvLoop& loop, RunClient& client, const StewardOptions& options,
             const std::string& address, Journal& journal)
      : loop_(loop),
        client_(client),
        options_(options),
        journal_(journal),
        member_links_(loop,
                      {client.secret().link_key(client.spec().run()), address,
                       options.process.first_port, options.process.last_port},
                      {.log = std::bind_front(&StewardRun::log, this)},
                      std::bind_front(&StewardRun::on_event, this)) {}

  // `job` is that event, if this steward has admitted the run.
  Task<Outcome> run(const std::optional<event::Job>& job) {
    const bool ours = co_await is_ours();
    if (!ours) co_return Outcome{Status::kCancelled, "a later command has taken the job's place"};
    client_.open_segment(segment_, "steward");
    if (job) {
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

  void on_request(const std::string& id, const StewardRequest& request) {
    if (!is_over_ && requests_seen_.insert(id).second) spawn(answer(id, request));
  }

  // After run(): no later submission has any use for the run's znodes.
  bool has_nothing_to_resume() const { return has_nothing_to_resume_; }

 private:
  void spawn(Task<> task) {
    fibers_.emplace_back(std::move(task), [](const std::exception_ptr& thrown) {
      print_error(to_error(thrown).what());
    });
  }

  // Each submission that opens a run gives its spec a new time.
  Task<bool> is_ours() {
    const coord::Reply spec = co_await client_.znodes().get("spec");
    co_return spec.ok() &&
        coord::parse<proto::Spec>(spec.data).started_at() == client_.spec().started_at();
  }

  Task<> publish_address() {
    const proto::Address& address = member_links_.address();
    co_await put_znode(client_.znodes(), runtime::kStewardNode, address.SerializeAsString());
    log(event::Started{"steward", {getpid(), runtime::host_name()}, address.host()});
  }

  Task<> set_deadline() {
    const coord::Reply node = co_await client_.znodes().get(kDeadlineNode);
    const Duration deadline(std::strtoll(node.data.c_str(), nullptr, 10));
    if (deadline == Duration()) co_return;
    const std::chrono::duration<double> age(runtime::unix_seconds() - client_.spec().started_at());
    supervisor_.stop_after(std::max(Duration(), deadline - std::chrono::round<Duration>(age)));
  }

  // Workers that find no leader are only replaced, so somebody must end such a job.
  Task<> expect_a_leader() {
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

  Task<> close_at_end() {
    const Outcome outcome = co_await supervisor_.await_end();
    if (!is_over_) co_await close(outcome);
  }

  // Gives the run that outcome, unless it has one.
  Task<> close(Outcome outcome) {
    coord::Znodes& run = client_.znodes();
    for (;;) {
      const coord::Reply leader = co_await run.get("leader");
      const bool has_outcome = co_await run.exists("outcome");
      const bool ours = co_await is_ours();
      if (!leader.ok() || has_outcome || !ours) co_return;
      const coord::Leadership current{coord::Epoch(leader.version),
                                      coord::parse<proto::LeaderRecord>(leader.data)};
      const auto stored_outcome =
          outcome.failure.value_or(coord::Failure{outcome.status, outcome.message});
      co_await run.write(coord::ops_to_close_run(current, stored_outcome));
    }
  }

  Task<> clean_up(Outcome outcome) {
    const bool has_commits = co_await has_work(client_.znodes());
    has_nothing_to_resume_ = outcome.is_final() || !has_commits;
    segment_.emit(outcome.to_event());
    try {
      segment_.flush();
      segment_.close_segment();
      remove_shared_files(client_.spec());
      remove_unneeded_files(client_.spec(), outcome.status,
                            /*is_resumable=*/!has_nothing_to_resume_, options_.process.make_page);
    } catch (const Error& error) {
      // A full disk, say, must not hide why the job has ended.
      print_error(error.what());
    }
  }

  Task<> answer(std::string id, StewardRequest request) {
    Outcome outcome;
    try {
      outcome.message = co_await carry_out(std::move(request));
    } catch (...) {
      outcome = Outcome::of(to_error(std::current_exception()));
    }
    journal_.write(event::Answer{id, outcome.status, outcome.message});
  }

  Task<std::string> carry_out(StewardRequest request) {
    std::string answer;
    if (request.verb == StewardRequest::kScale) {
      co_await scale_run(client_, request.number);
      supervisor_.expect_workers(request.number);
      log(event::Command{"scale",
                         "the user asked for " + watch::count_text(request.number, "worker")});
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
  // This refuses it if so.
  Task<> check_input() {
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
    decide(client_.spec().job(), RunState::kSupervised, *differs, /*fresh=*/false);
  }

  void on_event(const coord::Event& event, std::string_view line) {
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
  void pass_on_progress(event::Progress progress, double time, size_t bytes) {
    constexpr size_t kBytesPerSecond = 4096;
    if (loop_.now() < next_progress_at_) return;
    const Duration pause = 1s * (1 + bytes / kBytesPerSecond);
    next_progress_at_ = loop_.now() + pause;
    progress.interval_seconds += to_seconds(pause);
    journal_.write(coord::Event(std::move(progress)).to_line(time));
  }

  void log(const coord::Event& event) {
    segment_.emit(event);
    journal_.write(event);
  }

  io::UvLoop& loop_;
  RunClient& client_;
  const StewardOptions& options_;
  Journal& journal_;
  runtime::EventLog segment_{-1};
  MemberLinks member_links_;
  Supervisor& supervisor_ = member_links_.supervisor();
  std::set<std::string> requests_seen_;
  // For `status`, since a journal may have lost its start.
  struct {
    std::string job;
    std::string commit;
    std::string sample;
  } newest_;
  Time next_progress_at_{};
  bool is_over_ = false;
  bool has_nothing_to_resume_ = false;
  std::list<coord::Fiber> fibers_;
};

// Admits the submission, runs its job through a StewardRun, and records how it has ended.
class Steward {
 public:
  explicit Steward(const StewardOptions& options) : options_(options) {
    if (options.mailbox.empty()) return;
    mailbox_reader_.emplace(
        loop_, options.mailbox,
        [this](const std::string& name, std::string bytes) { receive(name, std::move(bytes)); });
  }

  [[noreturn]] void run() {
    try {
      client_.run(serve(), options_.give_up);
    } catch (const Error& lost_zookeeper) {
      exit_with(Outcome::of(lost_zookeeper), /*has_state=*/true);
    }
    _exit(runtime::kExitToBeReplaced);
  }

 private:
  Task<> serve() {
    auto slow = loop_.timer([this] {
      journal_.write(
          event::Waiting{fmt::format("ZooKeeper at {} does not answer", options_.process.zk)});
    });
    slow->start(kSlowConnection);
    Ticket::Contents stored = co_await ticket_.read();
    slow.reset();
    try {
      if (!stored.spec && !stored.outcome) {
        co_await admit_or_refuse();
        stored = co_await ticket_.read();
      }
      if (!stored.outcome) {
        co_await run_job(stored.spec.value());
        stored = co_await ticket_.read();
      }
      co_await finish(stored.outcome.value(), stored.spec);
    } catch (...) {
      // The job goes on, and so may the next steward.
      print_error(to_error(std::current_exception()).what());
      journal_.flush();
    }
  }

  Task<> admit_or_refuse() {
    std::optional<Outcome> outcome;
    try {
      outcome = co_await plan_and_admit();
    } catch (...) {
      outcome = Outcome::of(to_error(std::current_exception()));
    }
    if (outcome) co_await ticket_.close(*outcome);
  }

  Task<std::optional<Outcome>> plan_and_admit() {
    if (options_.cancels) {
      co_await discard_runs(client_);
      co_return Outcome{Status::kCancelled, "the job was cancelled"};
    }
    // So that a wrong --host is refused before anything is made.
    own_address();
    co_await fetch_plugin();
    journal_.write(event::Planning{});
    journal_.flush();
    runtime::Plugin app = in_cluster("in the cluster, ", [this] { return load_plugin(); });
    const JobRequest request = options_.parse(app);
    load_scorer(app);
    coord::JobSpec planned = in_cluster("the cluster cannot read the input: ", [&] {
      return runtime::plan_job(io::any_storage(), app, request.parameters, request.input);
    });
    check_paths(request, app, options_.process.job, planned.input_plan);
    if (!request.from.empty()) runtime::accept_checkpoint(request.from, app, planned);
    co_return co_await admit_planned(request, app, std::move(planned));
  }

  Task<std::optional<Outcome>> admit_planned(const JobRequest& request, runtime::Plugin& app,
                                             coord::JobSpec planned) {
    const std::string new_run = ticket_.new_run();
    EarlierRun earlier = co_await read_current_run(client_);
    const bool differs = earlier.difference(request, planned.spec.fingerprint()).has_value();
    // A previous steward of this submission has made that run, so --fresh has been applied already.
    const bool is_own = earlier.spec.run() == new_run && !differs;
    if (is_own) {
      earlier.state = RunState::kUnsupervised;
    } else if (earlier.state == RunState::kUnsupervised && (differs || request.fresh)) {
      co_await await_no_members(client_, earlier.spec.run());
      earlier = co_await read_current_run(client_);
    }

    const std::string cannot_write =
        fmt::format("the cluster cannot write the output to {}: ", request.output);
    const auto lock = [&]() -> std::optional<FileLock> {
      // A lock on this node would not keep other users of remote storage out.
      if (io::is_url(request.output)) return std::nullopt;
      return in_cluster(cannot_write, [&] { return lock_output(request.output); });
    };
    Admission admission = admit(request, app, std::move(planned), earlier, lock);
    const bool starts = admission.action == Action::kStart;
    if (admission.finished || starts) co_await discard_runs(client_);
    if (admission.finished) co_return admission.finished;

    in_cluster(cannot_write, [&] {
      proto::Spec spec = prepare_run(request, options_.process.job, admission, new_run);
      write_shared_files(spec, options_.app, plugin_);
      client_.select_run(std::move(spec));
    });
    job_event_ = job_event(request, client_.spec());
    resumes_ = !starts && !is_own;
    output_lock_ = std::move(admission.output_lock);
    const std::string from = starts ? request.from : "";
    co_await open_run(client_, request.workers, from);
    const std::string deadline = request.deadline ? std::to_string(request.deadline->count()) : "";
    co_await put_znode(client_.znodes(), kDeadlineNode, deadline);
    co_await ticket_.admit(client_.spec());
    co_return std::nullopt;
  }

  runtime::Plugin load_plugin() const {
    if (!names_a_file(options_.app)) return load_app(options_.app);
    hold_library(plugin_);
    return runtime::Plugin(runtime::open_app_source(kLibraryPath, options_.app));
  }

  // The --plugin of a bundled app. If no launcher has sent it, it may be on this machine.
  void load_scorer(runtime::Plugin& app) {
    const std::string path = redirect_scorer(options_.app, app);
    if (path.empty()) return;
    if (plugin_.empty()) plugin_ = io::local_storage().read_all(path).value_or("");
    if (plugin_.empty()) refuse("--plugin: the cluster has no file " + path);
    hold_library(plugin_);
    in_cluster("in the cluster, ", [] { runtime::open_app_source(kLibraryPath, "the --plugin"); });
  }

  Task<> fetch_plugin() {
    if (options_.posted_plugin.empty()) {
      if (!names_a_file(options_.app)) co_return;
      plugin_ = io::any_storage().read_all(options_.app).value_or("");
      if (plugin_.empty()) refuse("there is no plugin " + options_.app);
      co_return;
    }
    journal_.write(event::Wanting{options_.posted_plugin});
    const bool has_come = co_await plugin_arrived_.wait_for(options_.give_up);
    if (has_come) co_return;
    throw Error(Status::kUnavailable, "no launcher has sent {} in {} s", options_.app,
                to_seconds(options_.give_up));
  }

  Task<> run_job(proto::Spec spec) {
    client_.select_run(spec);
    if (!job_event_) lock_output_again();
    journal_.write(event::Admitted{spec.run(), resumes_});
    steward_run_.emplace(loop_, client_, options_, own_address(), journal_);
    for (const auto& [id, request] : std::exchange(early_requests_, {}))
      steward_run_->on_request(id, request);
    const Outcome outcome = co_await steward_run_->run(job_event_);
    co_await ticket_.close(outcome);
  }

  void lock_output_again() {
    const std::string& output = client_.spec().output();
    try {
      if (!io::is_url(output) && io::local_storage().stat(output))
        output_lock_ = lock_output(output);
    } catch (const Error& error) {
      // The steward before this one may still be leaving.
      print_error(error.what());
    }
  }

  // The znodes go only after the ticket is closed: until then they say how the job has
  // ended.
  Task<> finish(Outcome outcome, std::optional<proto::Spec> spec) {
    // A late steward leaves alone a run that a later submission may have reopened.
    const bool is_over = outcome.is_final();
    if (spec && (steward_run_ ? steward_run_->has_nothing_to_resume() : is_over))
      co_await remove_run_znodes(client_, spec->run());
    co_await ticket_.remove_old();
    const bool has_state = co_await client_.tree().exists(client_.job_name());
    exit_with(outcome, has_state);
  }

  [[noreturn]] void exit_with(const Outcome& outcome, bool has_state) {
    event::Finished finished = outcome.to_event();
    finished.has_state = has_state;
    if (const auto& culprit = outcome.culprit) {
      finished.step = culprit->step();
      finished.partition = culprit->partition();
      finished.threw = culprit->threw();
    }
    journal_.write(finished);
    journal_.flush();
    if (outcome.status == Status::kDone) {
      std::fputs(outcome.message.c_str(), stdout);
    } else {
      print_error(outcome.message);
    }
    std::fflush(nullptr);
    _exit(runtime::final_exit_status(outcome.status));
  }

  void receive(const std::string& name, std::string bytes) {
    if (name == options_.posted_plugin) {
      if (plugin_file_name(bytes) != name || !plugin_.empty()) return;
      plugin_ = std::move(bytes);
      plugin_arrived_.notify();
    } else if (const auto request = StewardRequest::parse(bytes); request && steward_run_) {
      steward_run_->on_request(name, *request);
    } else if (request) {
      early_requests_.emplace_back(name, *request);
    }
  }

  std::string own_address() const {
    return runtime::choose_address(options_.process.host,
                                   runtime::Ensemble::parse(options_.process.zk));
  }

  const StewardOptions& options_;
  io::UvLoop loop_;
  Journal journal_{loop_, options_.mailbox};
  RunClient client_{loop_, options_.process};
  Ticket ticket_{client_, options_.submission};
  std::optional<MailboxReader> mailbox_reader_;
  std::string plugin_;
  coord::Signal plugin_arrived_{loop_};
  std::vector<std::pair<std::string, StewardRequest>> early_requests_;
  // These two are set if this steward has admitted the run.
  std::optional<event::Job> job_event_;
  std::optional<bool> resumes_;
  std::optional<FileLock> output_lock_;
  std::optional<StewardRun> steward_run_;
};

}  // namespace

void run_steward(const StewardOptions& options) {
  exit_on_termination();
  Steward(options).run();
}

}  // namespace bsp::deploy
