#pragma once

#include <memory>

#include "runtime/job/loaded_app.h"

namespace bsp::runtime {

// The worker's side of an app.
std::unique_ptr<coord::WorkerJob> make_worker_job(Plugin plugin, const coord::Briefing& briefing,
                                                  JobSurroundings surroundings);

}  // namespace bsp::runtime
