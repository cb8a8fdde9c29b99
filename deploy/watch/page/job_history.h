#pragma once

#include <deque>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "deploy/watch/page/downsampled_series.h"
#include "deploy/watch/page/trial_curves.h"
#include "deploy/watch/page/worker_timelines.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {

// A job's present and its past: all that its page shows. It is pure, and its size is bounded
// whatever the job's length. Its clock counts from the first launch, and is paused between
// launches.
class JobHistory {
 public:
  void add(const coord::Event& event);

  const watch::JobView& view() const { return view_; }
  // What the page reads. `now` is in Unix seconds.
  std::string to_json(double now) const;

 private:
  static constexpr size_t kMostPoints = 600;

  struct Point {
    double at;  // The step.
    double value;
    double least = value;
    double most = value;
    void merge(const Point& later);
  };
  struct Curve {
    DownsampledSeries<Point> series{kMostPoints};
    uint64_t not_finite_at = 0;  // The first such step.
  };
  struct Usage {
    double at;
    uint64_t step;
    uint64_t memory_bytes;  // Of the worker that has most.
    uint64_t leader_memory_bytes;
    uint64_t spilled_bytes;
    void merge(const Usage& later);
  };
  struct Commit {
    double at;
    uint64_t bytes;
    double seconds;
    void merge(const Commit& later);
  };
  struct Annotation {
    double at;
    uint64_t step;
    std::string tone;  // A class of assets/page.css.
    std::string text;
    event::ProcessId lost;  // Until a leader has told in which step that process was lost.
  };

  void on_sample();
  void on_committed(const event::Committed& commit);
  void on_other(const coord::Event& event);
  void annotate(const coord::Event& event, const std::string& tone, const std::string& text);
  void follow_steps(const coord::Event& event);
  nlohmann::json curves_json() const;

  watch::JobView view_;
  double origin_ = 0;  // The Unix time at which the clock showed 0, had it never been paused.
  double clock_ = 0;
  double known_from_ = 0;  // On the clock. The log may lack the earlier launches.
  double sampled_at_ = 0;
  uint64_t charted_step_ = 0;
  uint64_t step_ = 0;  // The open one, as far as events tell.
  WorkerTimelines timelines_;
  std::map<std::string, Curve> curves_;
  TrialCurves trial_curves_;
  DownsampledSeries<Usage> usage_{kMostPoints};
  DownsampledSeries<Commit> commits_{kMostPoints};
  uint64_t commit_count_ = 0;
  std::deque<Annotation> annotations_;
  uint64_t annotations_left_out_ = 0;
  std::vector<Annotation> messages_;
  std::map<std::string, int64_t> counters_;
};

}  // namespace bsp::deploy
