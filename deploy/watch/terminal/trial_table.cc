#include "deploy/watch/terminal/trial_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

using watch::RankedTrial;
using Tone = Line::Tone;

std::string text_of(std::optional<double> value) {
  return value ? fmt::format("{:.6g}", *value) : "";
}

std::vector<RankedTrial> choose(const std::vector<RankedTrial>& all, size_t most) {
  if (all.size() <= most) return all;
  std::set<const RankedTrial*> chosen;
  const auto take = [&](size_t up_to, const auto& is_wanted) {
    for (const RankedTrial& each : all) {
      if (chosen.size() < up_to && is_wanted(each)) chosen.insert(&each);
    }
  };
  const auto leads_a_setting = [](const RankedTrial& each) {
    return each.rank > 0 && each.trial == each.first_of_setting;
  };
  take((most + 2) / 3, leads_a_setting);
  take(most, [](const RankedTrial& each) { return each.state == "running"; });
  take(most, leads_a_setting);
  take(most, [](const RankedTrial&) { return true; });
  std::vector<RankedTrial> rows;
  rows.reserve(chosen.size());
  for (const RankedTrial* each : chosen) rows.push_back(*each);
  return rows;
}

Tone tone_of(const RankedTrial& row) {
  if (row.state == "failed") return Tone::kError;
  if (row.state == "pruned") return Tone::kFaint;
  return row.rank == 1 ? Tone::kStrong : Tone::kPlain;
}

// Those of the validation rows first.
std::vector<std::string> other_metrics(const std::vector<RankedTrial>& rows,
                                       const std::string& but) {
  std::set<std::string> known;
  for (const RankedTrial& row : rows) {
    for (const auto& [name, value] : row.trial->metrics) {
      if (name != but && name != "progress") known.insert(name);
    }
  }
  std::vector<std::string> names(known.begin(), known.end());
  std::ranges::stable_partition(names, [](auto& name) { return name.starts_with("validation_"); });
  return names;
}

Lines table_of(const std::vector<RankedTrial>& rows, const std::string& metric, size_t room) {
  std::vector<std::vector<std::string>> cells(rows.size() + 1);  // The titles first.
  std::vector<bool> are_numbers;
  const auto add = [&](const std::string& title, bool is_number, const auto& cell) {
    are_numbers.push_back(is_number);
    cells[0].push_back(title);
    for (size_t row = 0; row < rows.size(); ++row) cells[row + 1].push_back(cell(rows[row]));
  };
  if (!metric.empty())
    add("rank", true, [](auto& row) { return row.rank > 0 ? std::to_string(row.rank) : ""; });
  add("trial", false, [](auto& row) { return row.trial->name; });
  add("state", false, [](auto& row) { return std::string(row.state); });
  add("steps", true, [](auto& row) { return std::to_string(row.steps); });
  if (std::ranges::any_of(rows, [](auto& row) { return row.trial->saved_step > 0; })) {
    add("saved", true, [](auto& row) {
      return row.trial->saved_step > 0 ? std::to_string(*row.trial->saved_step) : "";
    });
  }
  if (!metric.empty()) add(metric, true, [](auto& row) { return text_of(row.score); });
  if (!metric.empty() && rows.front().trial->is_fold_or_bag())
    add("mean", true, [](auto& row) { return text_of(row.mean_score); });
  // After the score, which a narrow terminal must not push out of sight.
  for (const auto& [name, value] : rows.front().trial->options) {
    add(name, false, [&name = name](const RankedTrial& row) {
      const auto found = row.trial->options.find(name);
      return found == row.trial->options.end() ? "" : found->second;
    });
  }
  bool has_a_metric = !metric.empty();
  for (const std::string& name : other_metrics(rows, metric)) {
    add(name, true, [&](const RankedTrial& row) {
      const auto found = row.trial->metrics.find(name);
      return found == row.trial->metrics.end() ? "" : text_of(found->second);
    });
    // The titles' line is as long as any, since it ends in a column of numbers.
    if (!std::exchange(has_a_metric, true) ||
        watch::in_columns(cells, are_numbers)[0].size() <= room)
      continue;
    are_numbers.pop_back();
    for (auto& row : cells) row.pop_back();
  }
  Lines lines;
  for (std::string& text : watch::in_columns(cells, are_numbers))
    lines.push_back(
        {std::move(text), lines.empty() ? Tone::kFaint : tone_of(rows[lines.size() - 1])});
  return lines;
}

}  // namespace

std::string trials_text(const watch::Trials& trials) {
  if (trials.empty()) return "";
  const std::string best = trials.best_text();
  return trials.counts_text() + (best.empty() ? "" : "; the best is " + best);
}

Lines trial_table(const watch::Trials& trials, size_t most_rows, size_t columns) {
  const std::vector<RankedTrial> rows = choose(trials.ranked(), most_rows);
  return rows.empty() ? Lines() : table_of(rows, trials.metric(), columns);
}

Line trial_failure(const watch::Trial& trial) {
  return {fmt::format("{} ({}) has failed: {}", trial.name, trial.options_text(), trial.cause),
          Tone::kWarning};
}

}  // namespace bsp::deploy
