#pragma once

#include <memory>

#include "runtime/job/loaded_app.h"

namespace bsp::runtime {

// The master's side of an app.
std::unique_ptr<coord::MasterJob> make_master_job(Plugin plugin, const coord::Briefing& briefing,
                                                  JobSurroundings surroundings);

}  // namespace bsp::runtime
