#include "deploy/backends/cluster/steward.h"

#include <fmt/core.h>
#include <unistd.h>

#include "deploy/backends/cluster/cluster_admission.h"
#include "deploy/backends/cluster/journal.h"
#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/cluster/shared_files.h"
#include "deploy/backends/cluster/steward_run.h"
#include "deploy/backends/cluster/submission_node.h"
#include "deploy/job/admission.h"
#include "deploy/job/apps.h"
#include "io/storage/location.h"
#include "runtime/process/address.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

using coord::Task;

constexpr Duration kSlowConnection = 2s;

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
      exit_with({lost_zookeeper.status(), lost_zookeeper.what()}, /*has_state=*/true);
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
    SubmissionNode::Contents stored = co_await submission_node_.read();
    slow.reset();
    try {
      if (!stored.spec && !stored.outcome) {
        co_await admit_or_refuse();
        stored = co_await submission_node_.read();
      }
      if (!stored.outcome) {
        co_await run_job(stored.spec.value());
        stored = co_await submission_node_.read();
      }
      co_await finish(stored.outcome.value(), stored.spec);
    } catch (...) {
      // The job goes on, and so may the next steward.
      fmt::print(stderr, "bsp-run steward: {}\n", to_error(std::current_exception()).what());
      journal_.flush();
    }
  }

  Task<> admit_or_refuse() {
    std::optional<Outcome> outcome;
    try {
      outcome = co_await admit();
    } catch (...) {
      const Error error = to_error(std::current_exception());
      outcome = Outcome{error.status(), error.what()};
    }
    if (outcome) co_await submission_node_.close(*outcome);
  }

  Task<std::optional<Outcome>> admit() {
    if (options_.cancels) {
      co_await discard_runs(client_);
      co_return Outcome{Status::kCancelled, "the job was cancelled"};
    }
    // So that a wrong --host is refused before anything is made.
    own_address();
    co_await fetch_plugin();
    journal_.write(event::Planning{});
    journal_.flush();
    auto admission =
        co_await admit_in_cluster(client_, options_, plugin_, submission_node_.new_run());
    if (const auto* finished = std::get_if<Outcome>(&admission)) co_return *finished;
    admission_.emplace(std::move(std::get<AdmittedRun>(admission)));
    co_await submission_node_.admit(admission_->spec);
    co_return std::nullopt;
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
    throw Error(Status::kUnavailable, fmt::format("no launcher has sent {} in {} s", options_.app,
                                                  to_seconds(options_.give_up)));
  }

  Task<> run_job(proto::Spec spec) {
    client_.select_run(spec);
    if (!admission_) lock_output_again();
    journal_.write(event::Admitted{spec.run(),
                                   admission_ ? std::optional(admission_->resumes) : std::nullopt});
    steward_run_.emplace(loop_, client_, options_, own_address(), journal_);
    for (const auto& [id, request] : std::exchange(early_requests_, {})) steward_run_->on_request(id, request);
    const Outcome outcome =
        co_await steward_run_->run(admission_ ? &admission_->job : nullptr);
    co_await submission_node_.close(outcome);
  }

  void lock_output_again() {
    const std::string& output = client_.spec().output();
    try {
      if (!io::is_url(output) && io::local_storage().stat(output))
        output_lock_ = lock_output(output);
    } catch (const Error& error) {
      // The steward before this one may still be leaving.
      fmt::print(stderr, "bsp-run steward: {}\n", error.what());
    }
  }

  // The znodes go only after the submission node is closed: until then they say how the job has
  // ended.
  Task<> finish(Outcome outcome, std::optional<proto::Spec> spec) {
    // A late steward leaves alone a run that a later submission may have reopened.
    const bool is_over = outcome.is_final();
    if (spec && (steward_run_ ? steward_run_->has_nothing_to_resume() : is_over))
      co_await remove_run_znodes(client_, spec->run());
    co_await submission_node_.remove_old();
    const bool has_state = co_await client_.tree().exists(client_.job_name());
    exit_with(outcome, has_state);
  }

  [[noreturn]] void exit_with(const Outcome& outcome, bool has_state) {
    event::Finished finished =
        runtime::finished_event(outcome.status, outcome.message, outcome.failure);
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
      fmt::print(stderr, "bsp-run steward: {}\n", outcome.message);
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
  SubmissionNode submission_node_{client_, options_.submission};
  std::optional<MailboxReader> mailbox_reader_;
  std::string plugin_;
  coord::Signal plugin_arrived_{loop_};
  std::vector<std::pair<std::string, StewardRequest>> early_requests_;
  std::optional<AdmittedRun> admission_;
  std::optional<FileLock> output_lock_;
  std::optional<StewardRun> steward_run_;
};

}  // namespace

void run_steward(const StewardOptions& options) {
  exit_on_termination();
  Steward(options).run();
}

}  // namespace bsp::deploy
