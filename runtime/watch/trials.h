// The trials of a sweep, as its events show them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/events/event.h"

namespace bsp::watch {

struct Trial {
  std::string name;
  std::string state;
  std::map<std::string, std::string> options;
  std::string cause;
  std::optional<coord::Failure> failure;
  std::map<std::string, double> metrics;  // The newest value of each, or the saved model's.
  std::optional<uint64_t> saved_step;     // As JobView's, in the trial's own steps.
  std::optional<double> final_score;
  uint64_t steps = 0;  // When the job had taken `job_steps`.
  uint64_t job_steps = 0;

  bool is_fold_or_bag() const { return options.contains("fold") || options.contains("bag"); }
  // "depth=4 l2=1e-3 fold=2".
  std::string options_text() const;
  // Without the fold or bag.
  std::string setting_text() const;
};

// A trial among the others. It is good until the next event.
struct RankedTrial {
  const Trial* trial = nullptr;
  std::string_view state;
  uint64_t steps = 0;
  std::optional<double> score;  // So far, until the trial is done.
  // The folds or bags of one setting share these: one of them may just be lucky.
  const Trial* first_of_setting = nullptr;
  std::optional<double> mean_score;
  size_t scores_in_mean = 0;
  size_t rank = 0;  // 0: none.
};

class Trials {
 public:
  static constexpr size_t kMost = 1000;
  // Before the names of the metrics that are about a trial's saved model.
  static constexpr std::string_view kResultPrefix = "result/";

  void on_trial(const event::Trial& change);
  void on_ranking(const event::Ranking& ranking);
  void on_committed(uint64_t step) { job_steps_ = std::max(job_steps_, step); }
  // False unless `name` is TRIAL or TRIAL/METRIC, with or without kResultPrefix.
  bool measure(std::string_view name, double value);
  void set_job_is_over(bool is_over) { job_is_over_ = is_over; }

  bool empty() const { return trials_.empty(); }
  size_t planned() const { return std::max(planned_, trials_.size()); }
  const std::string& metric() const { return metric_; }  // Empty without a ranking.
  bool maximises() const { return maximises_; }
  const Trial* first() const { return empty() ? nullptr : &trials_.begin()->second; }
  const Trial* named(std::string_view name) const;
  uint64_t steps_of(const Trial& trial) const;
  // Those with a rank first, and then the rest by state and score. By name without a ranking.
  std::vector<RankedTrial> ranked() const;
  // For every state, `waiting` too.
  std::vector<std::pair<std::string_view, size_t>> counts() const;
  // "8 trials: 3 done, 4 running, 1 waiting".
  std::string counts_text() const;
  // "trial-003 (l2=1e-3) with validation_logloss 0.43". Empty while none has a rank.
  std::string best_text() const;

 private:
  std::string_view state_of(const Trial& trial) const;
  std::optional<double> score_of(const Trial& trial) const;

  std::map<std::string, Trial, std::less<>> trials_;
  size_t planned_ = 0;
  std::string metric_;
  bool maximises_ = false;
  uint64_t job_steps_ = 0;
  bool job_is_over_ = false;
};

}  // namespace bsp::watch
