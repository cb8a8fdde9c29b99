// --on yarn: a job as a YARN service.
#pragma once

#include "deploy/backends/cluster/scheduler.h"

namespace bsp::deploy {

BackendKind yarn_backend();

}  // namespace bsp::deploy
