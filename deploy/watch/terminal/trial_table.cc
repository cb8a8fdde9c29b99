#include "deploy/watch/terminal/trial_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace bsp::deploy {
namespace {

using watch::RankedTrial;
using Tone = Line::Tone;

constexpr size_t kGap = 2;

struct Column {
  std::vector<std::string> cells;  // The title first.
  bool is_number = true;
  size_t width = 0;
};

Column column(const std::string& title, const std::vector<RankedTrial>& rows, bool is_number,
              const std::function<std::string(const RankedTrial&)>& cell) {
  Column made{{title}, is_number, title.size()};
  for (const RankedTrial& row : rows)
    made.width = std::max(made.width, made.cells.emplace_back(cell(row)).size());
  return made;
}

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

std::vector<Column> columns_of(const std::vector<RankedTrial>& rows, const std::string& metric,
                               size_t room) {
  std::vector<Column> columns;
  const auto add = [&](const std::string& title, bool is_number, const auto& cell) {
    columns.push_back(column(title, rows, is_number, cell));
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
  size_t width = 0;
  for (const Column& each : columns) width += each.width + kGap;
  bool has_a_metric = !metric.empty();
  for (const std::string& name : other_metrics(rows, metric)) {
    add(name, true, [&](const RankedTrial& row) {
      const auto found = row.trial->metrics.find(name);
      return found == row.trial->metrics.end() ? "" : text_of(found->second);
    });
    width += columns.back().width + kGap;
    if (!std::exchange(has_a_metric, true) || width - kGap <= room) continue;
    width -= columns.back().width + kGap;
    columns.pop_back();
  }
  return columns;
}

Tone tone_of(const RankedTrial& row) {
  if (row.state == "failed") return Tone::kError;
  if (row.state == "pruned") return Tone::kFaint;
  return row.rank == 1 ? Tone::kStrong : Tone::kPlain;
}

}  // namespace

std::string trials_text(const watch::Trials& trials) {
  if (trials.empty()) return "";
  const std::string best = trials.best_text();
  return trials.counts_text() + (best.empty() ? "" : "; the best is " + best);
}

Lines trial_table(const watch::Trials& trials, size_t most_rows, size_t columns) {
  const std::vector<RankedTrial> rows = choose(trials.ranked(), most_rows);
  if (rows.empty()) return {};
  const std::vector<Column> table = columns_of(rows, trials.metric(), columns);
  Lines lines;
  for (size_t row = 0; row <= rows.size(); ++row) {
    std::string text;
    for (const Column& each : table) {
      text += each.is_number ? fmt::format("{:>{}}", each.cells[row], each.width)
                             : fmt::format("{:<{}}", each.cells[row], each.width);
      text.append(kGap, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    lines.push_back({text, row == 0 ? Tone::kFaint : tone_of(rows[row - 1])});
  }
  return lines;
}

Line trial_failure(const watch::Trial& trial) {
  return {fmt::format("{} ({}) has failed: {}", trial.name, trial.options_text(), trial.cause),
          Tone::kWarning};
}

}  // namespace bsp::deploy
