#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "deploy/console/background_writer.h"
#include "deploy/console/screen.h"
#include "deploy/job/job_feed.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {

// Shows a job's events to the user: as progress on standard error, and in the --events file.
class Reporter {
 public:
  // `logs` is the folder of the processes' logs, if they are on this machine.
  Reporter(const JobRequest& request, std::string logs);

  // Called for each event, once the view has it.
  void add_listener(FeedReader::Take listener) { listeners_.push_back(std::move(listener)); }
  // Call it a few times a second.
  void show_progress();

  // `line` is the text of `event`.
  void show(const coord::Event& event, std::string_view line);
  void say(const std::string& text) { say(Line{text}); }
  // What a process has printed, which even --quiet shows.
  void pass_on(const std::string& who, std::string_view text);

 private:
  void say(const Line& line);
  void store(const coord::Event& event, std::string_view line);
  void log_progress();
  void report_failed_trial(const std::string& name);
  void conclude();
  // By the clock of the events, which may be another machine's.
  double now() const;

  bool quiet_;
  bool verbose_;
  Screen screen_;
  watch::JobView view_;
  std::unique_ptr<BackgroundWriter> events_file_;
  std::string logs_;
  std::vector<FeedReader::Take> listeners_;
  double last_event_at_ = 0;  // These are by this machine's steady clock.
  double began_at_;
  double next_line_at_;
  std::map<std::string, double> quiet_until_;  // For each kind of finding.
  std::set<std::string> failed_trials_;
};

}  // namespace bsp::deploy
