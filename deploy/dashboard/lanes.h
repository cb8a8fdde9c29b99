#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "deploy/dashboard/folded.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {

// What each worker has done over time, in bounded memory. `at` is seconds on the job's clock.
class Lanes {
 public:
  void add(double at, const watch::Sample& sample);
  // A worker that died was busy until then, and any other silent since it was last heard.
  void end(double at, const watch::Process& worker, const std::string& fate, bool has_died);
  // A worker that was dropped for its silence was silent until now.
  void rejoin(double at, const watch::Process& worker);
  void end_all(const std::string& fate);

  nlohmann::json to_json(const watch::JobView& view) const;

 private:
  static constexpr size_t kMostReadings = 400;

  // Of a worker's own clock, whose time is the sum of what it has spent.
  struct Reading {
    double at;
    watch::TimeSpent spent;
    void absorb(const Reading& later) { *this = later; }
  };

  struct Lane {
    watch::Process process;
    double origin;  // When its clock started.
    double seen_at = 0;
    double heard_at = 0;
    std::string activity;
    std::string fate;         // Empty while it works.
    bool may_return = false;  // Its fate is a silence.
    Folded<Reading> readings{kMostReadings};
    std::vector<std::pair<double, double>> silences;
  };

  static void note_silence(Lane& lane, double until);
  static std::vector<int64_t> cells_of(const Lane& lane, size_t most);

  std::map<std::pair<std::string, int>, Lane> lanes_;  // By host and pid.
};

}  // namespace bsp::deploy
