#include "runtime/sweep/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "coordinator/protocol/events_from_proto.h"
#include "runtime/sweep/ranking.h"
#include "runtime/watch/text.h"

namespace bsp::runtime::sweep {
namespace {

constexpr size_t kMostRowsShown = 20;
constexpr size_t kMostFailuresShown = 5;

struct Setting {
  size_t number = 0;
  std::vector<size_t> done;  // Its trials that are.
  proto::Trial::State state = proto::Trial::DONE;
  std::optional<double> score;  // The mean of its trials', if all are done.
  std::optional<double> stddev;
};

Setting assess(const Plan& plan, const SweepState& sweep_state, const proto::Ranking& ranking,
               size_t number) {
  Setting setting{number};
  std::vector<double> scores;
  for (size_t index = number; index < sweep_state.records.size(); index += plan.settings()) {
    const proto::Trial& trial = sweep_state.records[index].trial;
    setting.state = std::max(setting.state, trial.state());
    if (trial.state() != proto::Trial::DONE) continue;
    setting.done.push_back(index);
    if (sweep_state.records[index].has_score_for(ranking)) scores.push_back(trial.score());
  }
  if (scores.empty() || setting.state != proto::Trial::DONE) return setting;
  const auto count = static_cast<double>(scores.size());
  double sum = 0;
  for (const double score : scores) sum += score;
  setting.score = sum / count;
  double squares = 0;
  for (const double score : scores) squares += (score - sum / count) * (score - sum / count);
  if (count > 1) setting.stddev = std::sqrt(squares / (count - 1));
  return setting;
}

class Report {
 public:
  Report(const Plan& plan, const SweepState& sweep_state)
      : plan_(plan),
        sweep_state_(sweep_state),
        ranking_(common_ranking(sweep_state.records, /*only_done=*/true)) {
    for (size_t number = 0; number < plan.settings(); ++number)
      ranked_.push_back(assess(plan, sweep_state, ranking_, number));
    std::ranges::stable_sort(ranked_, [&](const Setting& a, const Setting& b) {
      return a.score && (!b.score || is_better(*a.score, *b.score, ranking_));
    });
  }

  Json json() const {
    Json json{{"ranked_by", nullptr}, {"best", nullptr}, {"models", Json::array()}};
    if (is_ranked()) {
      json["ranked_by"] = {{"metric", ranking_.metric()},
                           {"best", ranking_.maximises() ? "max" : "min"}};
      json["best"] = json_of(ranked_.front());
    }
    if (has_choice()) json["models"] = names_of(ranked_.front().done);
    for (const Setting& setting : ranked_) json["settings"].push_back(json_of(setting));
    for (size_t index = 0; index < sweep_state_.records.size(); ++index) {
      const proto::Trial& trial = sweep_state_.records[index].trial;
      Json entry{{"name", plan_.trials()[index].name},
                 {"options", object_of(plan_.options_of(index))},
                 {"state", coord::word_for(trial.state())}};
      if (trial.state() == proto::Trial::DONE) entry["steps"] = trial.steps();
      if (sweep_state_.records[index].has_score_for(ranking_)) entry["score"] = trial.score();
      json["trials"].push_back(std::move(entry));
    }
    return json;
  }

  std::string summary() const { return heading() + table() + failures() + cautions() + choice(); }

 private:
  bool is_ranked() const { return ranked_.front().score.has_value(); }
  bool has_choice() const { return is_ranked() || ranked_.size() == 1; }
  size_t samples() const { return sweep_state_.records.size() / plan_.settings(); }
  const char* sample_word() const { return plan_.sweep().folds() > 0 ? "folds" : "bags"; }
  const google::protobuf::RepeatedPtrField<proto::JobParameters::Flag>& flags_of(
      size_t setting) const {
    return plan_.sweep().settings(static_cast<int>(setting)).flags();
  }

  static Json object_of(const auto& flags) {
    Json object = Json::object();
    for (const proto::JobParameters::Flag& flag : flags) object[flag.name()] = flag.value();
    return object;
  }

  static std::string words_of(const auto& flags) {
    std::vector<std::string> words;
    for (const proto::JobParameters::Flag& flag : flags) {
      const bool is_switch = flag.value() == "true" || flag.value() == "false";
      words.push_back(fmt::format("--{}{}{}", flag.name(), is_switch ? '=' : ' ', flag.value()));
    }
    return fmt::to_string(fmt::join(words, " "));
  }

  std::vector<std::string> names_of(const std::vector<size_t>& trials) const {
    std::vector<std::string> names(trials.size());
    std::ranges::transform(trials, names.begin(), [&](size_t i) { return plan_.trials()[i].name; });
    return names;
  }

  Json json_of(const Setting& setting) const {
    Json json{{"options", object_of(flags_of(setting.number))}, {"trials", names_of(setting.done)}};
    if (setting.score) json["score"] = *setting.score;
    if (setting.stddev) json["stddev"] = *setting.stddev;
    return json;
  }

  std::string heading() const {
    std::string text = fmt::format(
        "{} of {}", watch::count_text(sweep_state_.records.size(), "trial"), plan_.traits().name);
    if (samples() > 1) text += fmt::format(" on {} {}", samples(), sample_word());
    return text + (is_ranked() ? ", the best first:\n" : ":\n");
  }

  std::vector<std::string> row_of(const Setting& setting) const {
    std::vector<std::string> row{plan_.trials()[setting.number].name};
    if (samples() > 1) row[0] += fmt::format(", {:03}", setting.number + plan_.settings());
    if (samples() > 2) row[0] += ", ...";
    for (const auto& flag : flags_of(setting.number)) row.push_back(flag.value());
    row.push_back(setting.score ? fmt::format("{:.6g}", *setting.score)
                                : coord::word_for(setting.state));
    if (setting.stddev) row.back() += fmt::format(" (sd {:.2g})", *setting.stddev);
    return row;
  }

  std::string table() const {
    std::vector<std::vector<std::string>> rows{{samples() > 1 ? "trials" : "trial"}};
    for (const auto& flag : flags_of(0)) rows[0].push_back(flag.name());
    rows[0].push_back(is_ranked() ? ranking_.metric() : "state");
    const size_t shown = std::min(ranked_.size(), kMostRowsShown);
    for (size_t rank = 0; rank < shown; ++rank) rows.push_back(row_of(ranked_[rank]));
    std::string text;
    for (const std::string& line : watch::in_columns(rows)) text += fmt::format("  {}\n", line);
    if (shown == ranked_.size()) return text;
    return text + fmt::format("  and {} more in result.json\n", ranked_.size() - shown);
  }

  std::string failures() const {
    std::string text;
    size_t failed = 0;
    for (size_t index = 0; index < sweep_state_.records.size(); ++index) {
      const proto::Trial& trial = sweep_state_.records[index].trial;
      if (trial.state() != proto::Trial::FAILED || ++failed > kMostFailuresShown) continue;
      text += fmt::format("{} ({}) has failed: {}\n", plan_.trials()[index].name,
                          words_of(plan_.options_of(index)), trial.cause());
    }
    if (failed <= kMostFailuresShown) return text;
    return text +
           fmt::format("So have {} more; events.jsonl says why.\n", failed - kMostFailuresShown);
  }

  bool is_swept(std::string_view name) const {
    return std::ranges::count(flags_of(0), name, &proto::JobParameters::Flag::name) > 0;
  }

  std::string cautions() const {
    const auto& records = sweep_state_.records;
    const std::string& asked = plan_.sweep().ranking().metric();
    const auto unscored = std::ranges::count_if(records, [&](const TrialRecord& record) {
      return record.trial.state() == proto::Trial::DONE && !record.has_score_for(ranking_);
    });
    std::string text;
    if (ranking_.has_metric() && unscored > 0) {
      text += fmt::format("{} of the finished trials have no {}, and do not count.\n", unscored,
                          ranking_.metric());
    } else if (!ranking_.has_metric() && !asked.empty()) {
      text += fmt::format("No trial has {} to be ranked by.\n", asked);
    } else if (!has_choice() && !ranking_.has_metric() && plan_.traits().takes_validation) {
      text += "To rank them, give them rows to validate on, such as with --folds.\n";
    }
    if (ranking_.metric().starts_with("validation_") && plan_.job().schema().validation_rows == 0 &&
        (is_swept("seed") || is_swept("holdout"))) {
      text +=
          "These settings validate on different rows, so luck shares in their ranks; "
          "--validation gives all the same.\n";
    }
    const auto has_rungs = [](const TrialRecord& record) { return record.trial.rungs_size() > 0; };
    if (plan_.sweep().prune_after() > 0 && std::ranges::none_of(records, has_rungs)) {
      text += "No trial could be pruned: none has reported its score so often while it trained.\n";
    }
    return text;
  }

  std::string choice() const {
    if (!has_choice()) return "";
    const Setting& best = ranked_.front();
    const bool is_one = best.done.size() == 1;
    const std::string which = is_one ? plan_.trials()[best.done[0]].name
                                     : fmt::format("the {} {}", best.done.size(), sample_word());
    std::string text;
    if (ranked_.size() > 1)
      text = fmt::format("Best: {}, with {}\n", which, words_of(flags_of(best.number)));
    if (is_one) text += sweep_state_.records[best.done[0]].trial.summary();
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
    // Only predictions of a label have a mean.
    if (!plan_.traits().has_scorer || (!is_one && plan_.traits().input != Input::kLabelled))
      return text;
    return text + fmt::format("As --model, this output stands for {}{}.\n",
                              is_one ? "" : "the mean of ", which);
  }

  const Plan& plan_;
  const SweepState& sweep_state_;
  const proto::Ranking ranking_;
  std::vector<Setting> ranked_;
};

}  // namespace

void report(const Plan& plan, const SweepState& sweep_state, Output& output) {
  const Report report(plan, sweep_state);
  output.result["sweep"] = report.json();
  output.summary = report.summary();
}

std::vector<size_t> finished_trials(const std::string& result) {
  const Json trials = Json::parse(result).at("sweep").at("trials");
  std::vector<size_t> done;
  for (size_t index = 0; index < trials.size(); ++index) {
    if (trials[index].at("state") == coord::word_for(proto::Trial::DONE)) done.push_back(index);
  }
  return done;
}

}  // namespace bsp::runtime::sweep
