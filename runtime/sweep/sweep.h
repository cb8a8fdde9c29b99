// Many trials of one app, as one app. Each step of the job is a step of every running trial, so
// they share the loaded partitions and the barrier. The protocol knows of trials only to log them
// and to name one that crashes.
//
// A running trial occupies one of --trials-at-once slots. TrialScheduler is the master's side, and
// TrialRunner a worker's.
#pragma once

#include <memory>

#include "runtime/app/loaded_app.h"

namespace bsp::runtime {

// `job` has its spec and environment, and outlives it.
std::unique_ptr<Sweep> make_sweep(Plugin& plugin, const LoadedApp& job);

}  // namespace bsp::runtime
