#include "deploy/backends/yarn/backend.h"

#include <fmt/core.h>

#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/cluster/scheduler.h"
#include "deploy/backends/yarn/client.h"
#include "deploy/backends/yarn/hdfs_folder.h"
#include "deploy/backends/yarn/watcher.h"
#include "deploy/backends/yarn/yarnfile.h"
#include "deploy/job/line_buffer.h"
#include "deploy/process/shell.h"
#include "io/base/error.h"
#include "io/base/installation.h"
#include "io/base/temporary_folder.h"
#include "io/storage/location.h"
#include "io/storage/storage.h"

namespace bsp::deploy {
namespace yarn {
namespace {

using State = SubmissionStatus::State;

// YARN tells nobody of a change.
constexpr Duration kAskInterval = 2s;

std::string path_of(const std::string& url) { return "/" + io::Url::parse(url).path; }

// This very build with all of its libraries, so that the nodes compute what this machine would.
std::string pack_own_tree() {
  const io::TemporaryFolder folder;
  const std::string tarball = folder.path() + "/bsp-run.tar.gz";
  const std::vector<std::vector<std::string>> commands{
      {io::installation_folder() + "/lib/bsp-run/bundle", folder.path() + "/bsp-run"},
      {"tar", "-C", folder.path(), "-I", "gzip -1", "-cf", tarball, "bsp-run"}};
  for (const auto& command : commands) {
    const ToolResult result = run_tool(command, "", kCallLimit);
    if (result.ok) continue;
    throw Error(Status::kUnavailable,
                "cannot pack bsp-run for the nodes: {}; name a packed one with --tarball",
                result.errors);
  }
  return io::local_storage().read_all(tarball).value();
}

// A job is over some seconds before its application is.
std::optional<Status> outcome_in_journal(const std::string& mailbox) {
  std::optional<Status> outcome;
  LineBuffer().add(JournalReader(mailbox).fresh(), [&](std::string_view line) {
    const auto event = coord::Event::parse(line);
    if (!outcome && event && event->is<event::Finished>())
      outcome = event->as<event::Finished>()->status;
  });
  return outcome;
}

// To destroy a service before that would take its final status from it.
void await_end(const std::string& service, Status outcome) {
  const auto limit = std::chrono::steady_clock::now() + kCallLimit;
  for (; std::chrono::steady_clock::now() < limit; std::this_thread::sleep_for(kAskInterval)) {
    const Applications all = list_applications();
    if (!all.contains(service) || all.at(service).has_ended()) return;
    if (is_by_user(outcome)) kill_application(all.at(service).id);
  }
}

SubmissionStatus status_of(const std::string& job, const Claim& claim,
                           const Applications& applications) {
  const auto found = applications.find(service_name(job, claim.id));
  // Its launcher has died before YARN heard of it, or YARN has forgotten it since.
  if (found == applications.end())
    return {claim.record, claim.is_recent() ? State::kRunning : State::kFailed};
  if (!found->second.has_ended()) return {claim.record, State::kRunning};
  return {claim.record,
          found->second.final_state == "SUCCEEDED" ? State::kSucceeded : State::kFailed};
}

std::string hadoop_user() {
  const char* given = std::getenv("HADOOP_USER_NAME");
  if (given != nullptr && given[0] != '\0') return given;
  return user_name();
}

// YARN fetches a service's files from the cluster's default file system, and from no other.
std::string hdfs_url(const std::string& option, const std::string& text) {
  if (!io::is_url(text) || !io::Url::parse(text).scheme.ends_with("hdfs"))
    refuse("--{}: '{}' is no URL of the cluster's HDFS, such as hdfs:///tmp/x", option, text);
  return io::normal_url(text);
}

// The options of --on yarn, checked and with their defaults.
struct Options {
  std::string queue;
  std::string folder;   // A URL.
  std::string tarball;  // A path or a URL. Empty: this very bsp-run, packed.
  std::map<std::string, std::string> properties;
  std::map<std::string, std::string> environment;
};

Options parse_options(const BackendSettings& settings) {
  Options options;
  options.folder = fmt::format("hdfs:///user/{}/.bsp-run", hadoop_user());
  for (const auto& [name, value] : settings) {
    if (name == "queue") {
      options.queue = value;
    } else if (name == "yarn-folder") {
      options.folder = hdfs_url(name, value);
    } else if (name == "tarball") {
      // YARN goes by the name to unpack it.
      if (!value.ends_with(".tar.gz") && !value.ends_with(".tgz"))
        refuse("--{}: '{}' is not a .tar.gz file", name, value);
      options.tarball = io::is_url(value) ? hdfs_url(name, value) : io::absolute_location(value);
    } else if (name == "env") {
      const auto [variable, text] = parse_variable(value);
      options.environment[variable] = text;
    } else if (name == "yarn-property") {
      const auto [property, text] = parse_pair(name, value, "NAME=VALUE");
      options.properties[property] = text;
    }
  }
  return options;
}

class YarnScheduler final : public Scheduler {
 public:
  explicit YarnScheduler(const BackendSettings& settings) : options_(parse_options(settings)) {}

  // Not --env, which may hold passwords. These are what a `cancel` needs to start its steward.
  BackendSettings settings() override {
    BackendSettings kept{{"yarn-folder", options_.folder}};
    if (!options_.queue.empty()) kept.emplace("queue", options_.queue);
    if (!options_.tarball.empty()) kept.emplace("tarball", options_.tarball);
    for (const auto& [name, value] : options_.properties)
      kept.emplace("yarn-property", name + "=" + value);
    return kept;
  }

  std::string log_advice(const std::string& job) override {
    const auto claim = folder_of(job).claim();
    const Applications all = claim ? list_applications() : Applications();
    const auto found = claim ? all.find(service_name(job, claim->id)) : all.end();
    if (found == all.end()) return "yarn app -list -appStates ALL";
    return "yarn logs -applicationId " + found->second.id;
  }

  std::optional<SubmissionStatus> find(const std::string& job) override {
    for (;; std::this_thread::sleep_for(kAskInterval)) {
      const auto claim = folder_of(job).claim();
      if (!claim) return std::nullopt;
      const Applications all = list_applications();
      // Only time tells whether its launcher is still handing it to YARN, or has died on the way.
      if (claim->is_recent() && !all.contains(service_name(job, claim->id))) continue;
      SubmissionStatus found = status_of(job, *claim, all);
      if (found.state != State::kRunning) return found;
      if (const auto outcome = outcome_in_journal(folder_of(job).mailbox(claim->id)))
        found.state = outcome == Status::kDone ? State::kSucceeded : State::kFailed;
      return found;
    }
  }

  std::vector<SubmissionStatus> list() override {
    std::vector<SubmissionStatus> all;
    std::optional<Applications> applications;
    for (const io::FileInfo& job : io::any_storage().list(options_.folder)) {
      const auto claim = job.is_folder ? folder_of(job.name).claim() : std::nullopt;
      if (!claim) continue;
      if (!applications) applications = list_applications();
      all.push_back(status_of(job.name, *claim, *applications));
    }
    return all;
  }

  std::optional<std::string> keep_secret(const std::string& job,
                                         const std::string& fresh) override {
    return folder_of(job).keep_secret(fresh);
  }

  std::string render(const Submission& submission) override {
    const HdfsFolder job = folder_of(submission.job);
    const bool is_uploaded = io::is_url(options_.tarball);
    return render_yarnfile(
        submission,
        {.queue = options_.queue,
         .properties = options_.properties,
         .tarball = path_of(is_uploaded ? options_.tarball : job.tarball(submission.id)),
         .secret = path_of(job.secret()),
         .environment = path_of(job.environment()),
         .mailbox = job.mailbox(submission.id)});
  }

  bool submit(const Submission& submission) override {
    const HdfsFolder job = folder_of(submission.job);
    try {
      upload(job, submission.id);
      if (!job.make_claim(submission.id, submission.record)) {
        job.remove_submission(submission.id);
        return false;
      }
      keep_environment(job, submission);
      launch_service(service_name(submission.job, submission.id), render(submission));
      return true;
    } catch (const Error&) {
      // Should YARN have taken it after all, no container can start without these files.
      job.remove_submission(submission.id);
      throw;
    }
  }

  std::unique_ptr<Subscription> follow(io::UvLoop& loop, const std::string& job,
                                       const std::string& id, Handlers handlers) override {
    return follow_service(loop, folder_of(job), job, id, std::move(handlers));
  }

  void post(const std::string& job, const std::string& id, const std::string& name,
            std::string_view bytes) override {
    post_to_mailbox(folder_of(job).mailbox(id), name, bytes);
  }

  void resize(const std::string& job, const std::string& id, uint32_t workers) override {
    flex_service(service_name(job, id), kWorker, workers);
  }

  void remove(const std::string& job, const std::string& id) override {
    if (const auto outcome = outcome_in_journal(folder_of(job).mailbox(id)))
      await_end(service_name(job, id), *outcome);
    destroy_service(service_name(job, id));
    folder_of(job).remove_submission(id);
  }

  void remove_secret(const std::string& job) override { folder_of(job).remove_secret(); }

 private:
  HdfsFolder folder_of(const std::string& job) const { return {options_.folder, job}; }

  void upload(const HdfsFolder& job, const std::string& id) const {
    io::Storage& storage = io::any_storage();
    if (!options_.tarball.empty() && !storage.stat(options_.tarball))
      refuse("--tarball: there is no file " + options_.tarball);
    job.make_submission_folder(id);
    if (io::is_url(options_.tarball)) return;
    storage.write_all(job.tarball(id), options_.tarball.empty()
                                           ? pack_own_tree()
                                           : storage.read_all(options_.tarball).value_or(""));
  }

  void keep_environment(const HdfsFolder& job, const Submission& submission) const {
    // A steward that has only to cancel the job needs the credentials that the job had.
    const bool only_cancels = submission.groups.size() == 1;
    if (only_cancels && options_.environment.empty() && io::any_storage().stat(job.environment()))
      return;
    std::string variables;
    for (const auto& [name, value] : options_.environment)
      variables += fmt::format("{}={}{}", name, value, '\0');
    io::any_storage().write_all(job.environment(), variables);
  }

  Options options_;
};

}  // namespace
}  // namespace yarn

ClusterBackend yarn_backend() {
  return {"yarn",
          {{"queue", "NAME", "YARN's queue (default: the cluster's)"},
           {"env", "NAME[=VALUE]", "A variable for every process; may repeat", /*repeats=*/true},
           {"tarball", "FILE", "The bsp-run for the nodes, here or in HDFS (default: this one)"},
           {"yarn-folder", "URL", "For the job's own files (default hdfs:///user/USER/.bsp-run)"},
           {"yarn-property", "NAME=VALUE", "For the Yarnfile; may repeat", /*repeats=*/true}},
          [](const BackendSettings& settings) {
            return std::make_unique<yarn::YarnScheduler>(settings);
          }};
}

}  // namespace bsp::deploy
