#include "deploy/watch/terminal/panel.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <tuple>
#include <utility>

#include "runtime/process/process_log.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

using event::Sample;
using event::TimeSpent;
using event::WorkerSample;
using watch::Finding;
using watch::JobView;
using watch::percent_text;
using watch::RankedTrial;
using watch::size_text;
using watch::time_text;
using Tone = Line::Tone;

constexpr size_t kBarWidth = 20;
constexpr size_t kMostLiveWorkers = 8;
constexpr size_t kMostLiveTrials = 12;
constexpr size_t kMostMetrics = 8;
constexpr size_t kMostFrames = 6;

std::string bar(double fraction) {
  const auto full = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * kBarWidth);
  return fmt::format("[{:.<{}}] ", std::string(full, '#'), kBarWidth);
}

std::string note_on(const WorkerSample& worker) {
  if (worker.is_silent()) return "  silent";
  if (worker.benched) return "  benched";
  if (worker.loaded < worker.partitions) return fmt::format("  {} loaded", worker.loaded);
  return worker.spilled_bytes > 0 ? "  spilled " + size_text(worker.spilled_bytes) : "";
}

// The stack that a process has left in its log when it crashed.
std::vector<std::string> stack_in(const std::string& log) {
  std::ifstream file(log);
  std::vector<std::string> frames;
  bool has_crashed = false;
  for (std::string line; std::getline(file, line);) {
    if (has_crashed) frames.push_back(line.substr(line.rfind('/') + 1));
    has_crashed |= line.ends_with(runtime::kStackFollows);
  }
  const bool recurses = 3 * std::set(frames.begin(), frames.end()).size() < frames.size();
  frames.resize(std::min(frames.size(), kMostFrames));
  if (recurses) frames.emplace_back("and so on: a recursion has probably overflowed the stack");
  return frames;
}

std::string score_text(std::optional<double> value) {
  return value ? fmt::format("{:.6g}", *value) : "";
}

std::vector<RankedTrial> choose_trials(const std::vector<RankedTrial>& all, size_t most) {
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
  if (!metric.empty()) add(metric, true, [](auto& row) { return score_text(row.score); });
  if (!metric.empty() && rows.front().trial->is_fold_or_bag())
    add("mean", true, [](auto& row) { return score_text(row.mean_score); });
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
      return found == row.trial->metrics.end() ? "" : score_text(found->second);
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

std::string progress_text(const JobView& view) {
  const Sample& sample = view.sample;
  std::string text = sample.phase;
  if (sample.phase == "loading" || sample.phase == "writing")
    text += fmt::format(": {} of {} partitions", sample.answered, view.partitions);
  if (sample.phase == "stepping") {
    text = fmt::format("step {}", sample.step);
    if (view.step_limit > 0) text += fmt::format(" of {}", view.step_limit);
    if (const auto done = view.fraction_done())
      text += fmt::format(" ({})", percent_text(*done, 1));
    if (const auto rate = view.steps_per_second())
      text += *rate >= 1 ? fmt::format(", {} steps/s", watch::round_text(*rate))
                         : fmt::format(", {} a step", time_text(1 / *rate));
  }
  if (sample.waiting_for == "worker") return text + ", waiting for a worker";
  if (const auto left = view.seconds_left())
    text += fmt::format(", {} left", time_text(std::max(1.0, *left)));
  return text;
}

std::string metrics_text(const JobView& view) {
  std::vector<std::string> shown;
  for (const auto& [name, value] : view.metrics) {
    if (name == "progress" || shown.size() == kMostMetrics) continue;
    shown.push_back(name + " " + watch::metric_text(value));
  }
  std::string text = fmt::to_string(fmt::join(shown, ", "));
  if (!view.saved_step || text.empty()) return text;
  return fmt::format("{} (the saved model{})", text,
                     view.saved_step > 0 ? fmt::format(", from step {}", *view.saved_step) : "");
}

Line finding_line(const Finding& finding) {
  return {finding.advice.empty() ? finding.text : finding.text + ". " + finding.advice,
          finding.severity <= Finding::Severity::kStuck ? Tone::kError : Tone::kWarning};
}

Lines worker_table(const JobView& view, size_t most) {
  std::vector<WorkerSample> workers = view.sample.workers;
  if (workers.empty()) return {};
  if (workers.size() > most) {
    std::ranges::stable_sort(workers, std::greater(), [&](const WorkerSample& each) {
      const TimeSpent time = view.recent_seconds(each.process);
      // In tenths, so that rows do not keep changing places.
      const double busy = 10 * (1 - time.wait / std::max(time.total(), 1e-9));
      return std::tuple(each.is_silent(), each.benched, static_cast<int>(busy));
    });
    workers.resize(most);
  }
  size_t width = 0;
  for (const WorkerSample& worker : workers)
    width = std::max(width, view.has_several_hosts() ? worker.process.host.size() + 2 : 0);
  const auto row = [width](const std::string& host, const auto&... cells) {
    return fmt::format("{:<{}}", width > 0 ? host : "", width) +
           fmt::format("{:>7} {:>10} {:>9} {:>9} {:>5} {:>7} {:>8} {:>5}", cells...);
  };
  Lines lines{{row("host", "worker", "partitions", "memory", "heartbeat", "load", "compute",
                   "transfer", "wait"),
               Tone::kFaint}};
  for (const WorkerSample& worker : workers) {
    const TimeSpent time = view.recent_seconds(worker.process);
    const auto share = [&](double part) {
      return worker.is_silent() ? "?" : percent_text(part, time.total());
    };
    lines.push_back(
        {row(worker.process.host, worker.process.pid, worker.partitions,
             size_text(worker.memory_bytes), fmt::format("{:.1f} s", worker.heartbeat_age_seconds),
             share(time.load), share(time.compute), share(time.transfer), share(time.wait)) +
             note_on(worker),
         worker.is_silent() ? Tone::kError : Tone::kPlain});
  }
  if (const size_t more = view.sample.workers.size() - workers.size(); more > 0)
    lines.push_back({fmt::format("and {} more", more), Tone::kFaint});
  return lines;
}

Lines time_lines(const JobView& view) {
  const Sample& sample = view.sample;
  std::vector<std::string> parts;
  if (sample.seconds.load > 0)
    parts.push_back("starting and loading " + time_text(sample.seconds.load));
  if (const auto each = view.seconds_per_step()) {
    parts.push_back(fmt::format("steps {} ({} each, {} in update)", time_text(sample.seconds.steps),
                                time_text(*each),
                                percent_text(sample.seconds.update, sample.seconds.steps)));
  }
  if (sample.seconds.commit > sample.seconds.steps / 100)
    parts.push_back("commits " + time_text(sample.seconds.commit));
  Lines lines;
  if (!parts.empty()) lines.push_back({fmt::to_string(fmt::join(parts, ", "))});
  if (const TimeSpent time = view.workers_seconds(); time.total() > 0) {
    const auto share = [&](double part) { return percent_text(part, time.total()); };
    lines.push_back(
        {fmt::format("workers: load {}, compute {}, transfer {}, wait {}", share(time.load),
                     share(time.compute), share(time.transfer), share(time.wait))});
    if (time.silent > 0) lines.back().text += ", silent " + share(time.silent);
  }
  return lines;
}

std::string trials_text(const watch::Trials& trials) {
  if (trials.empty()) return "";
  const std::string best = trials.best_text();
  return trials.counts_text() + (best.empty() ? "" : "; the best is " + best);
}

Lines trial_table(const watch::Trials& trials, size_t most_rows, size_t columns) {
  const std::vector<RankedTrial> rows = choose_trials(trials.ranked(), most_rows);
  return rows.empty() ? Lines() : table_of(rows, trials.metric(), columns);
}

Line trial_failure(const watch::Trial& trial) {
  return {fmt::format("{} ({}) has failed: {}", trial.name, trial.options_text(), trial.cause),
          Tone::kWarning};
}

Lines live_panel(const JobView& view, double now, size_t rows, size_t columns) {
  const auto done = view.fraction_done();
  Lines lines{{fmt::format("{}{} [{}]", done ? bar(*done) : "", progress_text(view),
                           time_text(std::max(1.0, std::floor(view.elapsed(now))))),
               Tone::kStrong}};
  if (std::string metrics = metrics_text(view); !metrics.empty()) lines.push_back({metrics});
  for (const Finding& finding : watch::findings_of(view, now))
    lines.push_back(finding_line(finding));
  const auto add = [&lines](const Lines& more) {
    lines.insert(lines.end(), more.begin(), more.end());
  };
  const bool is_sweep = !view.trials.empty();
  if (is_sweep) {
    lines.push_back({view.trials.counts_text()});
    add(trial_table(view.trials, std::clamp<size_t>(rows / 2, 1, kMostLiveTrials), columns));
  }
  add(worker_table(view, std::clamp<size_t>(rows / (is_sweep ? 6 : 3), 1, kMostLiveWorkers)));
  return lines;
}

Lines failure_report(const JobView& view, const std::string& logs) {
  const Finding failure = watch::findings_of(view, 0).front();
  Lines lines;
  const auto add = [&lines](std::string_view title, const std::string& text) {
    lines.push_back({fmt::format("  {:<12} {}", title, text)});
  };
  add("first cause", failure.cause);
  if (failure.process.pid != 0) {
    add("its process", view.name_of(failure.role, failure.process));
    const std::string log = runtime::log_path(logs, failure.role, failure.process.pid);
    if (!logs.empty() && std::ifstream(log).is_open()) {
      const char* title = "its stack";
      for (const std::string& frame : stack_in(log)) add(std::exchange(title, ""), frame);
      add("its log", log);
    }
  }
  add("what to do", failure.advice);
  return lines;
}

}  // namespace bsp::deploy
