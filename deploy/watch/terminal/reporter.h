#pragma once

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "deploy/job/job_feed.h"
#include "deploy/watch/terminal/background_writer.h"
#include "deploy/watch/terminal/screen.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {

// Shows a job's events to the user: as progress on standard error, and in the --events file.
class Reporter {
 public:
  explicit Reporter(const JobRequest& request);

  // From now on, other commands can follow the job in its folder.
  void feed(const JobFolder& folder);
  // The processes' logs are in that folder.
  void find_logs_in(const JobFolder& folder) { logs_ = folder.path(runtime::kLogFolder); }
  // Called for each event, once the view has it.
  void add_listener(JobFeed::Take listener) { listeners_.push_back(std::move(listener)); }
  // Progress is shown for as long as the timer lives.
  [[nodiscard]] std::unique_ptr<io::Timer> keep_showing(io::Loop& loop);

  // `line` is the text of `event`.
  void show(const nlohmann::json& event, std::string_view line);
  void say(const std::string& text) { say(Line{text}); }
  // What a process has printed, which even --quiet shows.
  void pass_on(const std::string& who, std::string_view text);

  // For a process that exits without destroying this.
  void hide_progress() { screen_.clear(); }

  const watch::JobView& view() const { return view_; }

 private:
  void say(const Line& line);
  void store(const nlohmann::json& event, std::string_view line);
  void tick();
  void log_progress();
  void tell_of_failure(const std::string& name);
  void conclude();
  // By the clock of the events, which may be another machine's.
  double now() const;

  bool quiet_;
  bool verbose_;
  Screen screen_;
  watch::JobView view_;
  runtime::CommitFilter filter_;
  std::unique_ptr<BackgroundWriter> events_file_;
  std::optional<FeedWriter> feed_;
  std::string logs_;
  std::vector<JobFeed::Take> listeners_;
  io::Timer* ticker_ = nullptr;
  double last_event_at_ = 0;  // These are by this machine's steady clock.
  double began_at_;
  double next_line_at_;
  std::map<std::string, double> quiet_until_;  // For each kind of finding.
  std::set<std::string> failed_trials_;
};

}  // namespace bsp::deploy
