// Release 0.1.0 saved only the fingerprint of a checkpoint's job, which is a digest.
#pragma once

#include <optional>

#include "coordinator/control/stored.h"
#include "runtime/plugin/plugin.h"

namespace bsp::runtime {

// The job that has saved it, if that is `now` as 0.1.0 would have planned it, with at most one
// other limit on its length.
std::optional<coord::JobSpec> find_released_job(const proto::SavedCheckpoint& saved,
                                                const coord::JobSpec& now, Plugin& plugin);

}  // namespace bsp::runtime
