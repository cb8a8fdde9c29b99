#pragma once

#include "deploy/backends/cluster/cluster_backend.h"

namespace bsp::deploy {

// Runs a submission as three Jobs and a Secret, through the user's kubectl.
ClusterBackend kubernetes_backend();

}  // namespace bsp::deploy
