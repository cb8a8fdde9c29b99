#include "runtime/watch/trials.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "runtime/watch/text.h"

namespace bsp::watch {
namespace {

constexpr size_t kMostTrialMetrics = 64;
// In the order in which they are listed. A trial is `stopped` if its job ends first.
constexpr std::array<std::string_view, 5> kStates{"done", "running", "stopped", "pruned", "failed"};

std::string text_of(const Trial& trial, bool of_the_sample) {
  std::string text;
  for (const auto& [name, value] : trial.options) {
    if ((name == "fold" || name == "bag") == of_the_sample)
      text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  }
  return text;
}

void average_settings(std::vector<RankedTrial>& ranked) {
  std::map<std::pair<bool, std::string>, std::vector<RankedTrial*>> settings;
  for (RankedTrial& each : ranked) {
    const bool is_shared = each.trial->is_fold_or_bag();
    settings[{is_shared, is_shared ? each.trial->setting_text() : each.trial->name}].push_back(
        &each);
  }
  for (const auto& [key, members] : settings) {
    double sum = 0;
    size_t scores = 0;
    bool has_dropout = false;
    for (const RankedTrial* each : members) {
      has_dropout |= each->state == "failed" || each->state == "pruned";
      if (each->state != "done" || !each->score) continue;
      sum += *each->score;
      ++scores;
    }
    for (RankedTrial* each : members) {
      each->first_of_setting = members.front()->trial;
      if (has_dropout || scores == 0) continue;
      each->mean_score = sum / static_cast<double>(scores);
      each->scores_in_mean = scores;
    }
  }
}

}  // namespace

std::string Trial::setting_text() const { return text_of(*this, /*of_the_sample=*/false); }

std::string Trial::options_text() const {
  const std::string setting = setting_text();
  const std::string sample = text_of(*this, /*of_the_sample=*/true);
  return setting + (setting.empty() || sample.empty() ? "" : " ") + sample;
}

void Trials::on_trial(const event::Trial& change) {
  planned_ = std::max<size_t>(planned_, change.of);
  if (std::ranges::count(kStates, change.state) == 0) return;
  if (trials_.size() == kMost && !trials_.contains(change.trial)) return;
  Trial& trial = trials_[change.trial];
  // A reader may meet a line again.
  if (change.step < trial.job_steps) return;
  trial.name = change.trial;
  trial.state = change.state;
  trial.options = {change.options.begin(), change.options.end()};
  trial.cause = change.cause;
  trial.failure = change.failure;
  trial.final_score = change.score;
  trial.steps = change.steps;
  trial.job_steps = change.step;
}

void Trials::on_ranking(const event::Ranking& ranking) {
  metric_ = ranking.metric;
  maximises_ = ranking.best == "max";
}

bool Trials::measure(std::string_view name, double value) {
  const bool is_result = name.starts_with(kResultPrefix);
  if (is_result) name.remove_prefix(kResultPrefix.size());
  const size_t slash = name.find('/');
  const auto found = trials_.find(name.substr(0, slash));
  if (found == trials_.end()) return false;
  Trial& trial = found->second;
  std::map<std::string, double>& metrics = trial.metrics;
  if (is_result && !trial.saved_step) {
    trial.saved_step = 0;
    metrics.clear();
  }
  if (slash == name.npos) {
    if (is_result && value >= 0) trial.saved_step = static_cast<uint64_t>(value);
    if (!is_result && trial.state == "running" && value >= 0)
      trial.steps = static_cast<uint64_t>(value);
    return true;
  }
  if (trial.saved_step && !is_result) return true;
  const std::string metric(name.substr(slash + 1));
  if (metrics.size() < kMostTrialMetrics || metrics.contains(metric)) metrics[metric] = value;
  return true;
}

const Trial* Trials::named(std::string_view name) const {
  const auto found = trials_.find(name);
  return found == trials_.end() ? nullptr : &found->second;
}

// A trial with metrics tells its steps. Another is taken to keep pace with the job.
uint64_t Trials::steps_of(const Trial& trial) const {
  const bool has_gone_on =
      trial.state == "running" && trial.metrics.empty() && job_steps_ > trial.job_steps;
  return trial.steps + (has_gone_on ? job_steps_ - trial.job_steps : 0);
}

std::string_view Trials::state_of(const Trial& trial) const {
  return job_is_over_ && trial.state == "running" ? "stopped" : std::string_view(trial.state);
}

std::optional<double> Trials::score_of(const Trial& trial) const {
  if (trial.state == "failed") return std::nullopt;
  const auto newest = trial.metrics.find(metric_);
  if (trial.state != "running" || newest == trial.metrics.end()) return trial.final_score;
  return std::isnan(newest->second) ? std::nullopt : std::optional(newest->second);
}

std::vector<RankedTrial> Trials::ranked() const {
  std::vector<RankedTrial> all;
  all.reserve(trials_.size());
  for (const auto& [name, trial] : trials_)
    all.push_back({&trial, state_of(trial), steps_of(trial), score_of(trial)});
  // trial-1000 comes after trial-999.
  std::ranges::stable_sort(all, {},
                           [](const RankedTrial& each) { return each.trial->name.size(); });
  average_settings(all);
  if (metric_.empty()) return all;
  std::ranges::stable_sort(all, {}, [this](const RankedTrial& each) {
    const std::optional<double> score = each.mean_score ? each.mean_score : each.score;
    const auto state =
        each.mean_score ? -1 : std::ranges::find(kStates, each.state) - kStates.begin();
    return std::tuple(state, !score, (maximises_ ? -1 : 1) * score.value_or(0),
                      std::string_view(each.first_of_setting->name));
  });
  size_t rank = 0;
  const Trial* setting = nullptr;
  for (RankedTrial& each : all) {
    if (!each.mean_score) break;
    if (std::exchange(setting, each.first_of_setting) != each.first_of_setting) ++rank;
    each.rank = rank;
  }
  return all;
}

std::vector<std::pair<std::string_view, size_t>> Trials::counts() const {
  std::vector<std::pair<std::string_view, size_t>> counts;
  counts.reserve(kStates.size() + 1);
  for (const std::string_view state : kStates) {
    counts.emplace_back(state, std::ranges::count(trials_, state, [this](const auto& each) {
                          return state_of(each.second);
                        }));
  }
  counts.emplace_back("waiting", planned() - trials_.size());
  return counts;
}

std::string Trials::counts_text() const {
  std::string text = count_text(planned(), "trial");
  const char* separator = ": ";
  for (const auto& [state, count] : counts()) {
    if (count > 0) text += fmt::format("{}{} {}", std::exchange(separator, ", "), count, state);
  }
  return text;
}

std::string Trials::best_text() const {
  const std::vector<RankedTrial> all = ranked();
  if (all.empty() || all.front().rank == 0) return "";
  const RankedTrial& best = all.front();
  const Trial& trial = *best.trial;
  const std::string score = fmt::format("{} {:.6g}", metric_, best.mean_score.value_or(0));
  if (!trial.is_fold_or_bag())
    return fmt::format("{} ({}) with {}", trial.name, trial.options_text(), score);
  const std::string setting = trial.setting_text();
  return fmt::format(
      "{}{}a mean {} over {}", setting, setting.empty() ? "" : " with ", score,
      count_text(best.scores_in_mean, trial.options.contains("fold") ? "fold" : "bag"));
}

}  // namespace bsp::watch
