// Running jobs and commanding them, as a library. The command line is one client of it.
//
// It installs no signal handler, prints nothing and never ends the process, and any number of jobs
// can run at once. The process should ignore SIGPIPE, and must not ignore SIGCHLD.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "deploy/job/backend.h"
#include "deploy/job/job_request.h"
#include "runtime/watch/job_view.h"

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

// What a job tells the client that has submitted it. All are called on the job's own thread, where
// they must not call the Job.
struct JobCallbacks {
  // Comes first, before anything is written, and may throw Error to refuse the job. `logs` is the
  // folder of the processes' logs, or empty if they are not on this machine.
  std::function<void(const std::string& job, const std::string& logs)> planned =
      [](const std::string&, const std::string&) {};
  // `line` is the event as it stands in events.jsonl.
  std::function<void(const coord::Event& event, std::string_view line)> event =
      [](const coord::Event&, std::string_view) {};
  // Such as "resuming job clicks".
  std::function<void(const std::string& text)> notice = [](const std::string&) {};
  Warn warning = [](const std::string&) {};
  // A line of a process's standard output or error.
  std::function<void(const std::string& process, std::string_view line)> printed =
      [](const std::string&, std::string_view) {};
  // Comes last: Job::wait() will not block.
  std::function<void()> ended = [] {};
};

struct JobInfo {
  void set_state(const std::string& state);

  watch::JobView view;
  double now = 0;  // By the clock of the view's events.
  std::string backend;
  std::string zk;
  std::string logs;  // Empty if they are not on this machine.
};

// Its calls block, and throw Error with a message for the user.
class Job {
 public:
  // Starts the job, resumes it, attaches to it or finds it finished, on a thread of its own. It
  // returns at once; a refusal is thrown by the calls below. The back end and the plugin must
  // outlive the result.
  static Job submit(const Backend& backend, JobRequest request, runtime::Plugin& plugin,
                    JobCallbacks callbacks = {});
  // A job that any process has submitted. To wait for it or stop it, submit its request again.
  static Job find(const Backend& backend, BackendSettings settings, std::string name, Warn warn);

  Job(Job&&) noexcept;
  // Stops a job that is still running, and waits for that.
  ~Job();

  // This and the commands below first wait until the job has been admitted.
  const std::string& name() const { return name_.get(); }
  JobInfo status() const;
  void scale(uint32_t workers) const;
  // Saves the newest commit in that folder, and returns its step.
  uint64_t checkpoint(const std::string& folder) const;
  // Ends the job and discards its state. If it was over already, returns how, such as "done".
  std::optional<std::string> cancel() const;
  proto::StoreAnswer call_store(const proto::StoreRequest& request) const;

  // Has the job commit its newest step and end resumably, with `why` as its outcome. A second call
  // skips the commit, and a job that was attached to goes on. It does not block, and returns false
  // if the request must wait, as while the input is being planned.
  bool stop(Outcome why);
  Outcome wait() const;

 private:
  Job(const Backend& backend, BackendSettings settings, Warn warn);
  std::unique_ptr<JobControl> control() const;
  void check_is_submitted() const;

  const Backend& backend_;
  BackendSettings settings_;
  Warn warn_;
  std::shared_future<std::string> name_;
  std::unique_ptr<LaunchContext> context_;  // Only a submitted job has these.
  std::shared_future<Outcome> outcome_;
};

}  // namespace bsp::deploy
