#include "runtime/sweep/ranking.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace bsp::runtime::sweep {
namespace {

constexpr char kValidation[] = "validation_";
constexpr size_t kFewestPeers = 2;

struct KnownFigure {
  const char* name;
  bool is_more_better;
};
// The first that a trial has validated is the default.
constexpr std::array<KnownFigure, 11> kKnown{{{"logloss", false},
                                              {"rmse", false},
                                              {"inertia", false},
                                              {"loss", false},
                                              {"error", false},
                                              {"mse", false},
                                              {"mae", false},
                                              {"objective", false},
                                              {"log_likelihood", true},
                                              {"auc", true},
                                              {"accuracy", true}}};

// The earlier trials' scores at that rung. None while one of them has yet to reach it.
std::optional<std::vector<double>> scores_at(uint32_t rung, const std::string& metric,
                                             std::span<const TrialRecord> earlier) {
  std::vector<double> scores;
  for (const TrialRecord& peer : earlier) {
    const bool has_rung = rung < static_cast<uint32_t>(peer.trial.rungs_size());
    if (peer.is_open() && (!has_rung || peer.rungs_passed < rung)) return std::nullopt;
    if ((has_rung ? peer.rung_metric : peer.ranking.metric()) != metric) continue;
    if (has_rung) {
      scores.push_back(peer.trial.rungs(static_cast<int>(rung)));
    } else if (peer.trial.state() == proto::Trial::DONE && peer.trial.has_score()) {
      scores.push_back(peer.trial.score());
    }
  }
  return scores;
}

double median_of(std::vector<double> scores) {
  std::ranges::sort(scores);
  return (scores[(scores.size() - 1) / 2] + scores[scores.size() / 2]) / 2;
}

}  // namespace

std::optional<bool> is_more_better(std::string_view name) {
  for (const auto& [known, maximises] : kKnown) {
    if (name == known || name == std::string(kValidation) + known) return maximises;
  }
  return std::nullopt;
}

bool is_better(double score, double other, const proto::Ranking& ranking) {
  return ranking.maximises() ? score > other : score < other;
}

bool take_score(TrialRecord& record, const Figures& figures) {
  proto::Ranking& ranking = record.ranking;
  for (const auto& [known, maximises] : kKnown) {
    if (ranking.has_metric() || !figures.contains(std::string(kValidation) + known)) continue;
    ranking.set_metric(known);
    ranking.set_maximises(maximises);
  }
  if (!ranking.has_metric()) return false;
  if (std::string validated = kValidation + ranking.metric(); figures.contains(validated)) {
    ranking.set_metric(std::move(validated));
    record.trial.clear_score();
  }
  const auto figure = figures.find(ranking.metric());
  if (figure == figures.end() || !std::isfinite(figure->second)) return false;
  record.trial.set_score(figure->second);
  return true;
}

proto::Ranking common_ranking(std::span<const TrialRecord> records, bool only_done) {
  const proto::Ranking* first = nullptr;
  for (const TrialRecord& record : records) {
    if (!record.trial.has_score() || (only_done && record.trial.state() != proto::Trial::DONE))
      continue;
    if (record.ranking.metric().starts_with(kValidation)) return record.ranking;
    if (first == nullptr) first = &record.ranking;
  }
  return first != nullptr ? *first : proto::Ranking();
}

void count_validation(TrialRecord& record, uint32_t prune_after) {
  proto::Trial& trial = record.trial;
  if (prune_after == 0) return;
  if (record.rung_metric.empty()) record.rung_metric = record.ranking.metric();
  if (record.rung_metric != record.ranking.metric()) return;
  if (!trial.has_best_score() || is_better(trial.score(), trial.best_score(), record.ranking))
    trial.set_best_score(trial.score());
  trial.set_validations(trial.validations() + 1);
  if (trial.validations() == uint64_t{prune_after} << trial.rungs_size())
    trial.add_rungs(trial.best_score());
}

Pruning decide_pruning(std::span<TrialRecord> records, size_t trial, size_t settings) {
  TrialRecord& record = records[trial];
  if (trial >= settings) {
    const TrialRecord& first = records[trial % settings];
    if (first.is_open()) return Pruning::kUndecided;
    if (first.trial.state() != proto::Trial::PRUNED) return Pruning::kKeep;
    record.trial.clear_score();
    return Pruning::kPrune;
  }
  for (; std::cmp_less(record.rungs_passed, record.trial.rungs_size()); ++record.rungs_passed) {
    const auto scores = scores_at(record.rungs_passed, record.rung_metric, records.first(trial));
    if (!scores) return Pruning::kUndecided;
    const int rung = static_cast<int>(record.rungs_passed);
    const double score = record.trial.rungs(rung);
    if (scores->size() < kFewestPeers || !is_better(median_of(*scores), score, record.ranking))
      continue;
    // The result must not depend on how far the trial has run past this rung.
    record.trial.mutable_rungs()->Truncate(rung + 1);
    record.trial.set_score(score);
    record.ranking.set_metric(record.rung_metric);
    return Pruning::kPrune;
  }
  return Pruning::kKeep;
}

}  // namespace bsp::runtime::sweep
