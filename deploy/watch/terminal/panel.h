// A job's view as lines of text, for the live display and for `bsp-run status`.
#pragma once

#include <string>

#include "deploy/console/screen.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {

// "step 45 of 100 (44%), 12 steps/s, 4.6 s left".
std::string progress_text(const watch::JobView& view);
// "loss 0.25, auc 0.81".
std::string metrics_text(const watch::JobView& view);
Line finding_line(const watch::Finding& finding);
// Where there are more than `most`, those in trouble and the busiest.
Lines worker_table(const watch::JobView& view, size_t most);
// "loading 0.6 s, 30 steps 1.4 s (47 ms each)", and where the workers' time went.
Lines time_lines(const watch::JobView& view);

// "8 trials: 3 done, 5 running; the best is trial-003 (l2=1e-3) with validation_logloss 0.43".
std::string trials_text(const watch::Trials& trials);
// Where there are more than `most_rows`, the best and those that run. It has as many metrics as fit
// into `columns`.
Lines trial_table(const watch::Trials& trials, size_t most_rows, size_t columns);
// "trial-003 (l2=1e-3) has failed: ...".
Line trial_failure(const watch::Trial& trial);

Lines live_panel(const watch::JobView& view, double now, size_t rows, size_t columns);
// The first cause, its process, and what to do. `logs` is the folder of the processes' logs, if
// they are on this machine.
Lines failure_report(const watch::JobView& view, const std::string& logs);

}  // namespace bsp::deploy
