#pragma once

#include <memory>

#include "runtime/app/loaded_app.h"

namespace bsp::runtime {

// The worker's side of an app.
std::unique_ptr<coord::WorkerApp> make_worker_app(Plugin plugin, const coord::JobSpec& job_spec,
                                                  JobEnvironment environment);

}  // namespace bsp::runtime
