#pragma once

#include <string>
#include <vector>

#include "coordinator/protocol/ids.h"
#include "runtime/app/loaded_app.h"
#include "runtime/telemetry/saved_metrics.h"

namespace bsp::runtime {

// Has the app finish, and writes all of the output into this epoch's staging folder. `parts` are
// the staged names of the part files, which the workers have written there.
proto::Ending stage_output(const LoadedApp& app, const detail::Value& state,
                           const proto::Progress& progress, coord::Epoch epoch,
                           const std::vector<std::string>& parts, const MetricHistory& history);

}  // namespace bsp::runtime
