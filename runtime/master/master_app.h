#pragma once

#include <memory>

#include "runtime/app/loaded_app.h"

namespace bsp::runtime {

// The master's side of an app.
std::unique_ptr<coord::MasterApp> make_master_app(Plugin plugin, const coord::JobSpec& job_spec,
                                                  JobEnvironment environment);

}  // namespace bsp::runtime
