// Which figure says how good a trial is, and which trials lag.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/sweep/record.h"

namespace bsp::runtime::sweep {

using Figures = std::map<std::string, double>;

// None for a figure that we do not know.
std::optional<bool> is_more_better(std::string_view name);
bool is_better(double score, double other, const proto::Ranking& ranking);

// Takes the trial's score from them, and says whether they have it.
bool take_score(TrialRecord& record, const Figures& figures);
// That of the first trial with a score, and of one that was validated before any other.
proto::Ranking common_ranking(std::span<const TrialRecord> records, bool only_done);

// After take_score(), for a trial that goes on. Its rungs are at `prune_after` validations, twice
// as many, four times, and so on.
void note_validation(TrialRecord& record, uint32_t prune_after);

// A trial lags if at some rung it is behind the median of the trials before it. Only those count,
// and the verdict stays open until they have come as far: so it never depends on who ran when.
// Later folds and bags share the fate of their setting's first.
enum class Verdict { kOpen, kKeepsUp, kLags };
Verdict judge(std::span<TrialRecord> records, size_t trial, size_t settings);

}  // namespace bsp::runtime::sweep
