#pragma once

#include "deploy/backends/cluster/scheduler.h"

namespace bsp::deploy {

// Runs a submission as three Jobs and a Secret, through the user's kubectl.
BackendKind kubernetes_backend();

}  // namespace bsp::deploy
