#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "deploy/watch/page/downsampled_series.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {

// What each worker has done over time, in bounded memory. `at` is seconds on the job's clock.
class WorkerTimelines {
 public:
  void add(double at, const event::Sample& sample);
  // A worker that died was busy until then, and any other silent since it was last heard.
  void end(double at, const event::ProcessId& worker, const std::string& end_cause, bool has_died);
  // A worker that was dropped for its silence was silent until now.
  void rejoin(double at, const event::ProcessId& worker);
  void end_all(const std::string& end_cause);

  nlohmann::json to_json(const watch::JobView& view) const;

 private:
  static constexpr size_t kMostPoints = 400;

  // Of a worker's own clock, whose time is the sum of what it has spent.
  struct Point {
    double at;
    event::TimeSpent spent;
    void merge(const Point& later) { *this = later; }
  };

  struct Timeline {
    event::ProcessId process;
    double origin;  // When its clock started.
    double seen_at = 0;
    double heard_at = 0;
    std::string activity;
    std::string end_cause;    // Empty while it works.
    bool may_return = false;  // It was dropped for its silence.
    DownsampledSeries<Point> series{kMostPoints};
    std::vector<std::pair<double, double>> silences;
  };

  static void note_silence(Timeline& timeline, double until);
  static std::vector<int64_t> cells_of(const Timeline& timeline, size_t most);

  std::map<event::ProcessId, Timeline> timelines_;
};

}  // namespace bsp::deploy
