// A sweep's trials as lines of text, for the live display and for `bsp-run status`.
#pragma once

#include "deploy/console/screen.h"
#include "runtime/watch/trials.h"

namespace bsp::deploy {

// "8 trials: 3 done, 5 running; the best is trial-003 (l2=1e-3) with validation_logloss 0.43".
std::string trials_text(const watch::Trials& trials);
// Where there are more than `most_rows`, the best and those that run. It has as many metrics as fit
// into `columns`.
Lines trial_table(const watch::Trials& trials, size_t most_rows, size_t columns);
// "trial-003 (l2=1e-3) has failed: ...".
Line trial_failure(const watch::Trial& trial);

}  // namespace bsp::deploy
