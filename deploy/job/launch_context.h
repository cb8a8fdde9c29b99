#pragma once

#include <deque>
#include <future>
#include <mutex>

#include "deploy/job/job.h"
#include "deploy/job/job_feed.h"

namespace bsp::deploy {

// What a back end has of its client while it runs one job: the request, a way to report, and the
// requests to stop. It is used on the job's thread, except where noted.
class LaunchContext {
 public:
  // Calls back on the loop for each request to stop, even an earlier one, while it lives.
  class StopListener {
   public:
    StopListener(LaunchContext& context, io::Loop& loop, std::function<void(Outcome)> stop);
    StopListener(const StopListener&) = delete;
    ~StopListener();

   private:
    LaunchContext& context_;
    io::Lifetime lifetime_;
  };

  LaunchContext(JobRequest request, runtime::Plugin& plugin, JobCallbacks callbacks)
      : request(std::move(request)), plugin(plugin), client(std::move(callbacks)) {}

  // Before anything is written or reported. See JobCallbacks::planned.
  void set_planned(const std::string& job, const std::string& logs);
  // From now on, commands can find the job.
  void set_admitted();
  // From now on, events also go into the job's folder, for other commands to follow.
  void open_feed(const JobFolder& folder);
  // Passes an event on, unless it repeats an earlier one. `line` is its text.
  void forward_event(const coord::Event& event, std::string_view line);

  // These are for Job. The last may be called on any thread.
  Outcome run(const Backend& backend);
  std::future<std::string> admitted_name() { return admitted_name_.get_future(); }
  bool request_stop(Outcome why);

  JobRequest request;  // A back end may fill in its own defaults.
  runtime::Plugin& plugin;
  const JobCallbacks client;

 private:
  std::optional<Outcome> take_stop_request();

  std::string job_;
  std::promise<std::string> admitted_name_;
  bool is_admitted_ = false;
  runtime::CommitFilter filter_;
  std::optional<FeedWriter> feed_;

  std::mutex mutex_;
  std::deque<Outcome> stop_requests_;
  std::function<void()> wake_listener_;  // Empty while there is no StopListener.
};

}  // namespace bsp::deploy
